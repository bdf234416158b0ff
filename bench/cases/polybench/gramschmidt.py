import numpy as np
from numba import prange
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, columns: Array, q: Array, r: Array) -> tuple[Array, Array, Array]:
    m, n = a.shape
    for j in prange(n):
        for i in range(m):
            columns[j, i] = a[i, j]
    for k in range(n):
        pivot, square = columns[k], 0.0
        for i in range(m):
            square += pivot[i] * pivot[i]
        norm = np.sqrt(square)
        for j in range(k):
            r[k, j] = 0
        r[k, k] = norm
        for j in prange(k + 1, n):
            column, total = columns[j], 0.0
            for i in range(m):
                total += pivot[i] * column[i]
            r[k, j] = total / norm
            share = total / square
            for i in range(m):
                column[i] -= share * pivot[i]
    for i in prange(m):
        for j in range(n):
            a[i, j] = columns[j, i]
            q[i, j] = columns[j, i] / r[j, j]
    return a, q, r


def case() -> Case:
    m, n = 500, 300
    columns, q, r = np.empty((n, m)), np.empty((m, n)), np.empty((n, n))

    def with_lapack(a: Array) -> tuple[Array, Array, Array]:
        """Householder reflections give the same factors, but for their signs."""
        np.copyto(columns, a.T)
        packed, tau, _, _ = lapack.dgeqrf(columns.T, lwork=64 * n, overwrite_a=True)
        signs = np.sign(packed.diagonal())
        np.multiply(np.triu(packed[:n]), signs[:, None], out=r)
        np.multiply(lapack.dorgqr(packed, tau, lwork=64 * n, overwrite_a=True)[0], signs, out=q)
        np.multiply(q, r.diagonal().copy(), out=a)
        return a, q, r

    peers = {"LAPACK": with_lapack, "Numba": lambda a: loops(a, columns, q, r)}
    return Case([uniform(m, n, dtype=np.float64)], peers, tolerance=1e-9, restores=True)
