import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(alpha: float, beta: float, a: Array, b: Array, x: Array, y: Array) -> Array:
    for i in prange(len(y)):
        first, second = 0.0, 0.0
        for j in range(len(x)):
            first += a[i, j] * x[j]
            second += b[i, j] * x[j]
        y[i] = alpha * first + beta * second
    return y


def case() -> Case:
    n = 1300
    y = np.zeros(n)

    def with_blas(alpha: float, beta: float, a: Array, b: Array, x: Array) -> Array:
        blas.dgemv(alpha, a.T, x, 0.0, y, trans=1, overwrite_y=True)
        blas.dgemv(beta, b.T, x, 1.0, y, trans=1, overwrite_y=True)
        return y

    peers = {"BLAS": with_blas, "Numba": lambda alpha, beta, a, b, x: loops(alpha, beta, a, b, x, y)}
    return Case(
        [
            1.5,
            1.2,
            uniform(n, n, dtype=np.float64),
            uniform(n, n, seed=1, dtype=np.float64),
            uniform(n, dtype=np.float64),
        ],
        peers,
        tolerance=1e-9,
    )
