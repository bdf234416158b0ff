import numba
import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform

TILE = 16


def with_scipy(a: Array) -> Array:
    packed: Array = lapack.dtrttf(a.T, transr="N", uplo="L")[0]
    return packed.reshape(len(a) // 2, len(a) + 1)


@parallel_jit
def with_numba(a: Array) -> Array:
    n, half = len(a), len(a) // 2
    packed = np.empty((half, n + 1), a.dtype)
    for tile in numba.prange((half + TILE - 1) // TILE):
        first, last = tile * TILE, min(tile * TILE + TILE, half)
        for i in range(last):  # the transposed corner goes in strips, to use whole cache lines
            for j in range(max(first, i), last):
                packed[j, i] = a[half + i, half + j]
        for j in range(first, last):
            source, target = a[j, j:], packed[j, j + 1 :]
            for i in range(len(source)):
                target[i] = source[i]
    return packed


def case() -> Case:
    return Case([uniform(1800, 1800, dtype=np.float64)], {"scipy": with_scipy, "numba": with_numba}, tolerance=0)
