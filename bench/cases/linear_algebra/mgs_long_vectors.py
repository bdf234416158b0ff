import numpy as np
from scipy.linalg import blas

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array, q: Array, r: Array) -> tuple[Array, Array]:
    count, length = a.shape
    r[:] = 0
    for j in range(count):
        v = q[j]
        for n in range(length):
            v[n] = a[j, n]
        for i in range(j):
            u = q[i]
            dot = 0.0
            for n in range(length):
                dot += u[n] * v[n]
            r[i, j] = dot
            for n in range(length):
                v[n] -= dot * u[n]
        square = 0.0
        for n in range(length):
            square += v[n] * v[n]
        r[j, j] = np.sqrt(square)
        scale = 1 / r[j, j]
        for n in range(length):
            v[n] *= scale
    return q, r


def level_one(a: Array, q: Array, r: Array) -> tuple[Array, Array]:
    r[:] = 0
    for j, v in enumerate(q):
        v[:] = a[j]
        for i in range(j):
            r[i, j] = blas.ddot(q[i], v)
            blas.daxpy(q[i], v, a=-r[i, j])
        r[j, j] = np.sqrt(blas.ddot(v, v))
        blas.dscal(1 / r[j, j], v)
    return q, r


def case() -> Case:
    a = uniform(30, 32768, dtype=np.float64)
    q, r = np.empty_like(a), np.empty((30, 30))
    return Case([a], {"SciPy": lambda a: level_one(a, q, r), "Numba": lambda a: loops(a, q, r)}, tolerance=1e-10)
