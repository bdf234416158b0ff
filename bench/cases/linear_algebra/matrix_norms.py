import numpy as np
from numba import prange
from scipy.linalg import blas, lapack

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def halves(a: Array, columns: Array, rows: Array) -> float:
    m, n = a.shape
    squares = 0.0
    for half in prange(2):
        mine = columns[half]
        for j in range(n):
            mine[j] = 0
        for i in range(half * m // 2, (half + 1) * m // 2):
            row = a[i]
            total = 0.0
            square = 0.0
            for j in range(n):
                v = abs(row[j])
                mine[j] += v
                total += v
                square += v * v
            rows[i] = total
            squares += square
    return squares


def case() -> Case:
    m, n = 1800, 1500
    columns, rows = np.empty((2, n)), np.empty(m)

    def numba_loops(a: Array) -> Array:
        squares = halves(a, columns, rows)
        return np.array([(columns[0] + columns[1]).max(), rows.max(), np.sqrt(squares)])

    peers = {
        "Numba": numba_loops,
        "SciPy": lambda a: np.array([lapack.dlange("I", a.T), lapack.dlange("1", a.T), blas.dnrm2(a.ravel())]),
    }
    return Case([uniform(m, n, dtype=np.float64)], peers, tolerance=1e-10)
