import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform

KL, KU = 20, 12


@parallel_jit
def loops(alpha: float, band: Array, x: Array, beta: float, y: Array) -> Array:
    n = len(x)
    for j in prange(n):
        first, last = max(0, j - KU), min(n, j + KL + 1)
        column, window = band[j, KU + first - j :], x[first:last]
        total = np.float32(0)
        for i in range(last - first):
            total += column[i] * window[i]
        y[j] = beta * y[j] + alpha * total
    return y


def case() -> Case:
    n = 200_000
    peers = {
        "SciPy": lambda alpha, band, x, beta, y: blas.sgbmv(
            n, n, KL, KU, alpha, band.T, x, beta=beta, y=y, trans=1, overwrite_y=1
        ),
        "Numba": loops,
    }
    return Case([1.5, uniform(n, KL + KU + 1), uniform(n), 0.5, uniform(n, seed=1)], peers, restores=True)
