import numpy as np
from numba import prange
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(lower: Array, diagonal: Array, upper: Array, rhs: Array, x: Array) -> Array:
    batch, n = rhs.shape
    for b in prange(batch):
        ratio = np.empty(n)
        ratio[0] = upper[b, 0] / diagonal[b, 0]
        x[b, 0] = rhs[b, 0] / diagonal[b, 0]
        for i in range(1, n):
            inverse = 1 / (diagonal[b, i] - lower[b, i] * ratio[i - 1])
            ratio[i] = upper[b, i] * inverse
            x[b, i] = (rhs[b, i] - lower[b, i] * x[b, i - 1]) * inverse
        for i in range(n - 2, -1, -1):
            x[b, i] -= ratio[i] * x[b, i + 1]
    return x


def with_lapack(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
    # The bands are zero between systems, so one call solves them all.
    x: Array = lapack.dgtsv(lower.ravel()[1:], diagonal.ravel(), upper.ravel()[:-1], rhs.ravel())[3]
    return x.reshape(rhs.shape)


def case() -> Case:
    lower, upper, rhs = (uniform(1000, 400, dtype=np.float64, seed=seed) for seed in range(3))
    lower[:, 0] = upper[:, -1] = 0
    diagonal = uniform(1000, 400, dtype=np.float64, low=2.5, high=4, seed=3)
    x = np.empty_like(rhs)
    peers = {"SciPy": with_lapack, "Numba": lambda lower, diagonal, upper, rhs: loops(lower, diagonal, upper, rhs, x)}
    return Case([lower, diagonal, upper, rhs], peers, tolerance=1e-10)
