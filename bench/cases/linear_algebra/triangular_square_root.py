import numpy as np
import scipy.linalg

from cases import Array, Case, jit, uniform


@jit
def with_numba(t: Array) -> Array:
    n = len(t)
    u = t.copy()
    # By rows from the bottom, so that the inner loop is dense.
    for i in range(n - 1, -1, -1):
        u[i, i] = np.sqrt(u[i, i])
        for k in range(i + 1, n):
            value = u[i, k] / (u[i, i] + u[k, k])
            u[i, k] = value
            row, below = u[i, k + 1 :], u[k, k + 1 :]
            for j in range(len(row)):
                row[j] -= value * below[j]
    return u


def case() -> Case:
    n = 420
    t = np.triu(uniform(n, n, dtype=np.float64), 1) + np.diag(uniform(n, dtype=np.float64, low=5, high=20))
    return Case([t], {"scipy": scipy.linalg.sqrtm, "numba": with_numba}, tolerance=1e-10)
