import numpy as np
from scipy.linalg import blas

from cases import Array, Case, jit, uniform


@jit
def loops(lower: Array, b: Array, x: Array) -> Array:
    for i in range(len(b)):
        total = 0.0
        for j in range(i):
            total += lower[i, j] * x[j]
        x[i] = (b[i] - total) / lower[i, i]
    return x


def case() -> Case:
    n = 2500
    x = np.empty(n)
    peers = {
        "BLAS": lambda lower, b: blas.dtrsv(lower.T, b, lower=0, trans=1),
        "Numba": lambda lower, b: loops(lower, b, x),
    }
    return Case(
        [np.tril(uniform(n, n, dtype=np.float64)) + 100 * np.eye(n), uniform(n, dtype=np.float64)],
        peers,
        tolerance=1e-9,
    )
