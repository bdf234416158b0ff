import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, x: Array, halves: Array, y: Array) -> Array:
    m, n = a.shape
    for half in prange(2):
        part = halves[half]
        part[:] = 0
        for i in range(half * m // 2, (half + 1) * m // 2):
            row, total = a[i], 0.0
            for j in range(n):
                total += row[j] * x[j]
            for j in range(n):
                part[j] += row[j] * total
    for j in range(n):
        y[j] = halves[0, j] + halves[1, j]
    return y


def case() -> Case:
    m, n = 1900, 2100
    ax, halves, y = np.empty(m), np.empty((2, n)), np.empty(n)
    peers = {
        "NumPy": lambda a, x: np.matmul(np.matmul(a, x, out=ax), a, out=y),
        "Numba": lambda a, x: loops(a, x, halves, y),
    }
    return Case([uniform(m, n, dtype=np.float64), uniform(n, dtype=np.float64)], peers, tolerance=1e-9)
