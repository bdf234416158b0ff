import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array) -> Array:
    for i in range(len(a)):
        row = a[i, i:]
        for k in range(i):
            above = a[k, i:]
            scaled = above[0] * a[k, k]
            for j in range(len(row)):
                row[j] -= scaled * above[j]
        pivot = row[0]
        for j in range(len(row)):
            row[j] /= pivot
        row[0] = pivot
    return a


def scipy_lapack(a: Array) -> Array:
    lapack.ssytrf(a.T, lower=True, lwork=64 * len(a), overwrite_a=True)
    return a


def case() -> Case:
    n = 640
    noise = uniform(n, n)
    # The diagonal is large enough that LAPACK never pivots.
    a = ((noise + noise.T) / (2 * np.sqrt(n)) + 2 * np.eye(n)).astype(np.float32)
    return Case([a], {"SciPy": scipy_lapack, "Numba": loops}, restores=True)
