import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


def with_blas(
    alpha: float,
    beta: float,
    u1: Array,
    v1: Array,
    u2: Array,
    v2: Array,
    y: Array,
    z: Array,
    a: Array,
    x: Array,
    w: Array,
) -> tuple[Array, Array, Array]:
    blas.dgemm(1.0, np.stack((v1, v2)).T, np.stack((u1, u2)).T, 1.0, a.T, trans_b=1, overwrite_c=True)
    blas.dgemv(beta, a.T, y, 1.0, x, overwrite_y=True)
    x += z
    blas.dgemv(alpha, a.T, x, 1.0, w, trans=1, overwrite_y=True)
    return a, x, w


@parallel_jit
def loops(
    alpha: float,
    beta: float,
    u1: Array,
    v1: Array,
    u2: Array,
    v2: Array,
    y: Array,
    z: Array,
    a: Array,
    x: Array,
    w: Array,
) -> tuple[Array, Array, Array]:
    n = len(x)
    halves = np.empty((2, n))
    for half in prange(2):
        part = halves[half]
        part[:] = 0
        for i in range(half * n // 2, (half + 1) * n // 2):
            row, first, second, weight = a[i], u1[i], u2[i], y[i]
            for j in range(n):
                value = row[j] + first * v1[j] + second * v2[j]
                row[j] = value
                part[j] += value * weight
    for j in range(n):
        x[j] += beta * (halves[0, j] + halves[1, j]) + z[j]
    for i in prange(n):
        total = 0.0
        for j in range(n):
            total += a[i, j] * x[j]
        w[i] += alpha * total
    return a, x, w


def case() -> Case:
    n = 2000
    u1, v1, u2, v2, y, z, x, w = (uniform(n, seed=seed, dtype=np.float64) for seed in range(8))
    return Case(
        [1.5, 1.2, u1, v1, u2, v2, y, z, uniform(n, n, dtype=np.float64), x, w],
        {"BLAS": with_blas, "Numba": loops},
        tolerance=1e-9,
    )
