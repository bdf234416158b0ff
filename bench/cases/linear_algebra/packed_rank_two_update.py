import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def scipy_blas(alpha: float, x: Array, y: Array, packed: Array) -> Array:
    blas.dspr2(len(x), alpha, x, y, packed, lower=False, overwrite_ap=True)
    return packed


def case() -> Case:
    n = 3000
    x, y = uniform(n, dtype=np.float64), uniform(n, dtype=np.float64, seed=1)
    return Case([0.125, x, y, uniform(n * (n + 1) // 2, dtype=np.float64)], {"SciPy": scipy_blas}, tolerance=1e-12)
