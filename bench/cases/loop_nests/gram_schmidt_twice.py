import numpy as np

from cases import Array, Case, jit, uniform


def blas(a: Array, q: Array) -> Array:
    for k in range(a.shape[0]):
        v, done = q[k], q[:k]
        v[:] = a[k]
        for _ in range(2):
            v -= (done @ v) @ done
        v /= np.sqrt(v @ v)
    return q


@jit
def loops(a: Array, q: Array) -> Array:
    rows, width = a.shape
    h = np.empty(rows)
    v = np.empty(width)
    for k in range(rows):
        for n in range(width):
            v[n] = a[k, n]
        for _ in range(2):
            for j in range(k):
                dot = 0.0
                for n in range(width):
                    dot += q[j, n] * v[n]
                h[j] = dot
            for j in range(k):
                for n in range(width):
                    v[n] -= h[j] * q[j, n]
        square = 0.0
        for n in range(width):
            square += v[n] * v[n]
        length = np.sqrt(square)
        for n in range(width):
            q[k, n] = v[n] / length
    return q


def case() -> Case:
    a = uniform(50, 5000, dtype=np.float64)
    q = np.empty_like(a)
    return Case([a], {"NumPy": lambda a: blas(a, q), "Numba": lambda a: loops(a, q)}, tolerance=1e-10)
