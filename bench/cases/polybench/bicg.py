import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, p: Array, r: Array, halves: Array, s: Array, q: Array) -> tuple[Array, Array]:
    n, m = a.shape
    for half in prange(2):
        part = halves[half]
        part[:] = 0
        for i in range(half * n // 2, (half + 1) * n // 2):
            row, weight, total = a[i], r[i], 0.0
            for j in range(m):
                value = row[j]
                part[j] += weight * value
                total += value * p[j]
            q[i] = total
    for j in range(m):
        s[j] = halves[0, j] + halves[1, j]
    return s, q


def case() -> Case:
    n, m = 2100, 1900
    halves, s, q = np.empty((2, m)), np.empty(m), np.empty(n)
    peers = {
        "NumPy": lambda a, p, r: (np.matmul(r, a, out=s), np.matmul(a, p, out=q)),
        "Numba": lambda a, p, r: loops(a, p, r, halves, s, q),
    }
    return Case(
        [uniform(n, m, dtype=np.float64), uniform(m, dtype=np.float64), uniform(n, dtype=np.float64)],
        peers,
        tolerance=1e-9,
    )
