import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(path: Array) -> Array:
    n = len(path)
    for k in range(n):
        onward = path[k]
        for i in prange(n):
            if i != k:  # No length is negative, so row k and column k do not change.
                row, first = path[i], path[i, k]
                for j in range(n):
                    row[j] = min(row[j], np.int32(first + onward[j]))
    return path


def case() -> Case:
    path = uniform(500, 500, dtype=np.int32, low=1, high=1000)
    np.fill_diagonal(path, 0)
    return Case([path], {"Numba": loops}, tolerance=0, restores=True)
