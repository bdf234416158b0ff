import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(band: Array, x: Array, y: Array) -> Array:
    n = len(x)
    for i in prange(n - 10):
        total = 0.0
        for d in range(11):
            total += band[i + 5, d] * x[i + d]
        y[i + 5] = total
    for edge in range(10):
        row = edge if edge < 5 else n - 10 + edge
        rest = 0.0
        for j in range(max(0, row - 5), min(n, row + 6)):
            rest += band[row, j - row + 5] * x[j]
        y[row] = rest
    return y


def case() -> Case:
    n = 200000
    y = np.zeros(n)
    peers = {
        "SciPy": lambda band, x: blas.dgbmv(n, n, 5, 5, 1.0, band.T, x, y=y, trans=1, overwrite_y=True),
        "Numba": lambda band, x: loops(band, x, y),
    }
    return Case([uniform(n, 11, dtype=np.float64), uniform(n, dtype=np.float64)], peers, tolerance=1e-10)
