import numpy as np
from scipy.linalg import blas

from cases import Array, Case, jit, uniform


@jit
def loops(a: Array, x: Array, y: Array) -> Array:
    for i in range(len(x)):
        xi = x[i]
        total = a[i, i] * xi
        for j in range(i):
            total += a[i, j] * x[j]
            y[j] += a[i, j] * xi
        y[i] = total
    return y


def case() -> Case:
    n = 2500
    y = np.zeros(n)
    peers = {
        "SciPy": lambda a, x: blas.dsymv(1.0, a.T, x, y=y, lower=False, overwrite_y=True),
        "Numba": lambda a, x: loops(a, x, y),
    }
    return Case([uniform(n, n, dtype=np.float64), uniform(n, dtype=np.float64)], peers, tolerance=1e-10)
