import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


def with_blas(a: Array, y1: Array, y2: Array, x1: Array, x2: Array) -> tuple[Array, Array]:
    blas.dgemv(1.0, a.T, y1, 1.0, x1, trans=1, overwrite_y=True)
    blas.dgemv(1.0, a.T, y2, 1.0, x2, overwrite_y=True)
    return x1, x2


@parallel_jit
def loops(a: Array, y1: Array, y2: Array, x1: Array, x2: Array) -> tuple[Array, Array]:
    n = len(a)
    halves = np.empty((2, n))
    for half in prange(2):
        part = halves[half]
        part[:] = 0
        for i in range(half * n // 2, (half + 1) * n // 2):
            row, weight, total = a[i], y2[i], 0.0
            for j in range(n):
                value = row[j]
                total += value * y1[j]
                part[j] += value * weight
            x1[i] += total
    for j in range(n):
        x2[j] += halves[0, j] + halves[1, j]
    return x1, x2


def case() -> Case:
    n = 2000
    vectors = [uniform(n, seed=seed, dtype=np.float64) for seed in range(4)]
    return Case([uniform(n, n, dtype=np.float64), *vectors], {"BLAS": with_blas, "Numba": loops}, tolerance=1e-9)
