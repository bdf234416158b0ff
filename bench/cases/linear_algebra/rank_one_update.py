import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(alpha: float, x: Array, y: Array, a: Array) -> Array:
    for i in prange(a.shape[0]):
        scale = np.float32(alpha) * x[i]
        for j in range(a.shape[1]):
            a[i, j] += scale * y[j]
    return a


def scipy_blas(alpha: float, x: Array, y: Array, a: Array) -> Array:
    blas.sger(alpha, y, x, a=a.T, overwrite_a=True)
    return a


def case() -> Case:
    return Case([0.125, uniform(2400), uniform(1800), uniform(2400, 1800)], {"SciPy": scipy_blas, "Numba": loops})
