import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array, s: Array, diagonal: Array, off: Array) -> tuple[Array, Array]:
    n = len(a)
    for i in range(n):
        for j in range(i + 1):
            s[i, j] = a[i, j]
    for k in range(n - 2):
        v = s[k + 1 :, k].copy()
        norm = np.sqrt(np.sum(v * v))
        beta = norm if v[0] < 0 else -norm
        tau = 0.0 if norm == 0 else 1 / (beta * (beta - v[0]))
        v[0] -= beta
        p = np.empty_like(v)
        for i in range(len(v)):
            row, vi = s[k + 1 + i, k + 1 :], v[i]
            total = row[i] * vi
            for j in range(i):
                total += row[j] * v[j]
                p[j] += row[j] * vi
            p[i] = total
        w = tau * (p - 0.5 * tau * np.sum(p * v) * v)
        for i in range(len(v)):
            row, vi, wi = s[k + 1 + i, k + 1 :], v[i], w[i]
            for j in range(i + 1):
                row[j] -= vi * w[j] + wi * v[j]
        off[k] = beta
    off[n - 2] = s[n - 1, n - 2]
    for i in range(n):
        diagonal[i] = s[i, i]
    return diagonal, off


def case() -> Case:
    n = 400
    half = uniform(n, n, dtype=np.float64)
    work, diagonal, off = np.empty((n, n)), np.empty(n), np.empty(n - 1)
    lwork = int(lapack.dsytrd_lwork(n, lower=1)[0])

    def scipy_lapack(a: Array) -> tuple[Array, Array]:
        np.copyto(work, a)
        _, d, e, _, _ = lapack.dsytrd(work.T, lower=1, lwork=lwork, overwrite_a=True)
        return d, e

    peers = {"SciPy": scipy_lapack, "Numba": lambda a: loops(a, work, diagonal, off)}
    return Case([half + half.T], peers, tolerance=1e-8)
