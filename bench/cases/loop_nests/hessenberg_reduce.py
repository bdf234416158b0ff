import numpy as np
from scipy.linalg import hessenberg

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array, h: Array) -> Array:
    n = a.shape[0]
    for i in range(n):
        for j in range(n):
            h[i, j] = a[i, j]
    for k in range(n - 2):
        m = n - k - 1
        v = h[k + 1 :, k].copy()
        length, head = np.sqrt((v * v).sum()), v[0]
        if length == 0:
            continue
        beta = length if head < 0 else -length
        tau = (beta - head) / beta
        v /= head - beta
        v[0] = 1
        h[k + 1, k] = beta
        h[k + 2 :, k] = 0
        w = np.zeros(m)
        for i in range(m):
            row, scale = h[k + 1 + i, k + 1 :], tau * v[i]
            for j in range(m):
                w[j] += scale * row[j]
        for i in range(m):
            row, scale = h[k + 1 + i, k + 1 :], v[i]
            for j in range(m):
                row[j] -= scale * w[j]
        for i in range(n):
            row, along = h[i, k + 1 :], 0.0
            for j in range(m):
                along += row[j] * v[j]
            along *= tau
            for j in range(m):
                row[j] -= along * v[j]
    return h


def case() -> Case:
    a = uniform(250, 250, dtype=np.float64)
    h = np.empty_like(a)
    peers = {"SciPy": lambda a: hessenberg(a, check_finite=False), "Numba": lambda a: loops(a, h)}
    return Case([a], peers, tolerance=1e-8)
