import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@parallel_jit
def loops(u: Array, x: Array, y: Array) -> Array:
    n = len(x)
    for i in prange((n + 1) // 2):  # A long row goes with a short one, to balance the threads.
        j = n - 1 - np.int64(i)
        y[i] = dot(u[i, i:], x[i:])
        y[j] = dot(u[j, j:], x[j:])
    return y


def case() -> Case:
    n = 3500
    y = np.empty(n, np.float32)
    peers = {"SciPy": lambda u, x: blas.strmv(u.T, x, lower=True, trans=1), "Numba": lambda u, x: loops(u, x, y)}
    return Case([uniform(n, n), uniform(n)], peers)
