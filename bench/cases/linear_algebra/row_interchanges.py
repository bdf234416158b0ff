import numba
import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform


def with_scipy(a: Array, pivots: Array) -> Array:
    swapped: Array = lapack.slaswp(a.T, pivots, overwrite_a=True)
    return swapped.T


@parallel_jit
def with_numba(a: Array, pivots: Array) -> Array:
    for j in numba.prange(len(a)):
        column = a[j]
        for k in range(len(pivots)):
            p = np.uint32(pivots[k])  # unsigned, to spare the test for a negative index
            column[k], column[p] = column[p], column[k]
    return a


def case() -> Case:
    rows, columns, panel = 2000, 1744, 256
    pivots = np.random.default_rng(0).integers(np.arange(panel), rows).astype(np.int32)
    return Case([uniform(columns, rows), pivots], {"scipy": with_scipy, "numba": with_numba}, tolerance=0)
