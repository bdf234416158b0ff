import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def columns(pairs: Array) -> Array:
    return pairs.view(np.complex128)[..., 0].T


def her2k(alpha: float, a: Array, b: Array, beta: float, c: Array) -> Array:
    # The BLAS sees the transposes, so the triangle and the operation are flipped.
    blas.zher2k(alpha, columns(a), columns(b), beta=beta, c=columns(c), trans=2, lower=0, overwrite_c=1)
    return c


def case() -> Case:
    n, k = 512, 96
    a, b = (uniform(n, k, 2, dtype=np.float64, seed=seed) for seed in range(2))
    return Case([-1.0, a, b, 0.5, uniform(n, n, 2, dtype=np.float64)], {"SciPy": her2k}, tolerance=1e-10)
