import numpy as np
from numba import prange
from scipy.linalg import cholesky_banded, lapack

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(band: Array, b: Array, x: Array) -> Array:
    n, width = band.shape
    for r in prange(b.shape[0]):
        x[r] = b[r]
        for j in range(n):
            column, rest = band[j, 1:], x[r, j + 1 :]
            value = x[r, j] / band[j, 0]
            x[r, j] = value
            for d in range(min(width, n - j) - 1):
                rest[d] -= column[d] * value
        for j in range(n - 1, -1, -1):
            column, rest = band[j, 1:], x[r, j + 1 :]
            dot = 0.0
            for d in range(min(width, n - j) - 1):
                dot += column[d] * rest[d]
            x[r, j] = (x[r, j] - dot) / band[j, 0]
    return x


def case() -> Case:
    side = 64
    n = side * side
    laplacian = np.zeros((side + 1, n))
    laplacian[0], laplacian[1], laplacian[side] = 4, -1, -1
    laplacian[1, side - 1 :: side] = 0
    factor = np.ascontiguousarray(cholesky_banded(laplacian, lower=True).T)
    loads = uniform(16, n, dtype=np.float64)
    x = np.empty_like(loads)

    def pbtrs(band: Array, b: Array) -> Array:
        np.copyto(x, b)
        lapack.dpbtrs(band.T, x.T, lower=True, overwrite_b=True)
        return x

    return Case([factor, loads], {"SciPy": pbtrs, "Numba": lambda band, b: loops(band, b, x)}, tolerance=1e-10)
