import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def getrf(a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = lapack.sgetrf(a.T, overwrite_a=True)
    return lu.T, pivots


def case() -> Case:
    n = 640
    # One large entry in each column, so that rounding cannot change the choice of a pivot.
    a = uniform(n, n)
    a[np.arange(n), np.random.default_rng(0).permutation(n)] += 60
    return Case([a], {"SciPy": getrf}, restores=True)
