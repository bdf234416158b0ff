import functools

import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform

CHUNKS = 8


@parallel_jit
def loops(
    alpha: float,
    beta: float,
    a: Array,
    u1: Array,
    v1: Array,
    u2: Array,
    v2: Array,
    y: Array,
    z: Array,
    b: Array,
    x: Array,
    w: Array,
) -> tuple[Array, Array, Array]:
    m, n = a.shape
    partial = np.zeros((CHUNKS, n), np.float32)
    for c in prange(CHUNKS):
        for i in range(c * m // CHUNKS, (c + 1) * m // CHUNKS):
            first, second, weight = u1[i], u2[i], y[i]
            for j in range(n):
                value = a[i, j] + first * v1[j] + second * v2[j]
                b[i, j] = value
                partial[c, j] += value * weight
    for j in range(n):
        column = np.float32(0)
        for c in range(CHUNKS):
            column += partial[c, j]
        x[j] = beta * column + z[j]
    for i in prange(m):
        total = np.float32(0)
        for j in range(n):
            total += b[i, j] * x[j]
        w[i] = alpha * total
    return b, x, w


def case() -> Case:
    m, n = 6000, 750
    b, x, w = np.empty((m, n), np.float32), np.empty(n, np.float32), np.zeros(m, np.float32)

    def calls(
        alpha: float, beta: float, a: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
    ) -> tuple[Array, Array, Array]:
        np.copyto(b, a)
        np.copyto(x, z)
        blas.sgemm(1, np.stack([v1, v2]).T, np.stack([u1, u2]).T, beta=1, c=b.T, trans_b=1, overwrite_c=1)
        blas.sgemv(beta, b.T, y, beta=1, y=x, overwrite_y=1)
        blas.sgemv(alpha, b.T, x, y=w, trans=1, overwrite_y=1)
        return b, x, w

    vectors = [uniform(length, seed=seed) for seed, length in enumerate([m, n, m, n, m, n])]
    return Case(
        [1.5, 1.25, uniform(m, n), *vectors], {"SciPy": calls, "Numba": functools.partial(loops, b=b, x=x, w=w)}
    )
