import numpy as np
from scipy.linalg import blas

from cases import Array, Case, jit, uniform


@jit
def loops(alpha: float, ap: Array, x: Array, beta: float, y: Array) -> Array:
    y *= beta
    for j in range(x.size):
        column = ap[j * (j + 1) // 2 :]
        scaled = alpha * x[j]
        dot = 0.0
        for i in range(j):
            y[i] += scaled * column[i]
            dot += column[i] * x[i]
        y[j] += scaled * column[j] + alpha * dot
    return y


def spmv(alpha: float, ap: Array, x: Array, beta: float, y: Array) -> Array:
    return np.asarray(blas.dspmv(x.size, alpha, ap, x, beta=beta, y=y, overwrite_y=True))


def case() -> Case:
    n = 3000
    ap = uniform(n * (n + 1) // 2, dtype=np.float64)
    x, y = uniform(n, dtype=np.float64), uniform(n, dtype=np.float64, seed=1)
    return Case([1.5, ap, x, 0.5, y], {"SciPy": spmv, "Numba": loops}, tolerance=1e-10)
