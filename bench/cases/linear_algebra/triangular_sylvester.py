import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array, b: Array, c: Array, x: Array) -> Array:
    m, n = c.shape
    for i in range(m - 1, -1, -1):
        row = c[i].copy()
        for k in range(i + 1, m):
            weight = a[i, k]
            for j in range(n):
                row[j] -= weight * x[k, j]
        for j in range(n):
            solved = row[j] / (a[i, i] + b[j, j])
            x[i, j] = solved
            rest, coupling = row[j + 1 :], b[j, j + 1 :]
            for k in range(len(rest)):
                rest[k] -= solved * coupling[k]
    return x


def case() -> Case:
    m, n = 256, 240
    a, b = (np.triu(uniform(size, size, dtype=np.float64)) + 8 * np.eye(size) for size in (m, n))
    x, work = np.empty((m, n)), np.empty((m, n), order="F")

    def scipy_lapack(a: Array, b: Array, c: Array) -> Array:
        np.copyto(work, c)
        lapack.dtrsyl(a, b, work, overwrite_c=True)
        return work

    peers = {"SciPy": scipy_lapack, "Numba": lambda a, b, c: loops(a, b, c, x)}
    return Case([a, b, uniform(m, n, dtype=np.float64)], peers, tolerance=1e-10)
