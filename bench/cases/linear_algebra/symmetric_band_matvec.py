import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


def sbmv(alpha: float, band: Array, x: Array, beta: float, y: Array) -> Array:
    blas.dsbmv(band.shape[1] - 1, alpha, band.T, x, beta=beta, y=y, lower=1, overwrite_y=1)
    return y


@parallel_jit
def loops(alpha: float, band: Array, x: Array, beta: float, y: Array) -> Array:
    n, width = band.shape
    for i in prange(n):
        total = 0.0
        for d in range(min(width, n - i)):
            total += band[i, d] * x[i + d]
        for d in range(1, min(width, i + 1)):
            total += band[i - d, d] * x[i - d]
        y[i] = alpha * total + beta * y[i]
    return y


def case() -> Case:
    n = 60000
    band = uniform(n, 25, dtype=np.float64)
    x, y = (uniform(n, dtype=np.float64, seed=seed) for seed in range(2))
    return Case([1.5, band, x, 0.5, y], {"SciPy": sbmv, "Numba": loops}, tolerance=1e-10)
