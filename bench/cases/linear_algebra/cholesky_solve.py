import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def potrs(factor: Array, b: Array) -> Array:
    lapack.spotrs(factor.T, b.T, lower=0, overwrite_b=1)
    return b


def case() -> Case:
    n = 768
    g = uniform(n, n, dtype=np.float64)
    factor = np.ascontiguousarray(np.linalg.cholesky(g @ g.T / n + np.eye(n)), dtype=np.float32)
    return Case([factor, uniform(200, n)], {"SciPy": potrs}, restores=True)
