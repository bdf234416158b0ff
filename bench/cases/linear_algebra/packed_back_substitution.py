import numpy as np
from scipy.linalg import blas

from cases import Array, Case, jit, uniform


@jit
def loops(u: Array, b: Array, x: Array) -> Array:
    x[:] = b
    for j in range(b.size - 1, -1, -1):
        column = u[j * (j + 1) // 2 :]
        value = x[j] / column[j]
        x[j] = value
        for i in range(j):
            x[i] -= value * column[i]
    return x


def case() -> Case:
    n = 3000
    u = uniform(n * (n + 1) // 2, dtype=np.float64)
    j = np.arange(n)
    u[j * (j + 3) // 2] += 2 * np.sqrt(n)  # keeps the triangle well conditioned
    x = np.empty(n)
    peers = {"SciPy": lambda u, b: blas.dtpsv(n, u, b), "Numba": lambda u, b: loops(u, b, x)}
    return Case([u, uniform(n, dtype=np.float64)], peers, tolerance=1e-10)
