import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, jit, parallel_jit, uniform


def scipy_blas(a: Array, b: Array) -> Array:
    """The kernel reads the whole matrix and is not told that it is symmetric, so this uses gemv too."""
    x, q, r, p = np.zeros_like(b), np.zeros_like(b), b.copy(), b.copy()
    rho = blas.ddot(r, r)
    for _ in range(20):
        blas.dgemv(1.0, a.T, p, y=q, trans=1, overwrite_y=True)
        alpha = rho / blas.ddot(p, q)
        blas.daxpy(p, x, a=alpha)
        blas.daxpy(q, r, a=-alpha)
        previous, rho = rho, blas.ddot(r, r)
        p *= rho / previous
        p += r
    return x


@parallel_jit
def multiply(a: Array, p: Array, q: Array) -> None:
    for i in prange(len(p)):
        total = 0.0
        for j in range(len(p)):
            total += a[i, j] * p[j]
        q[i] = total


@jit
def loops(a: Array, b: Array) -> Array:
    x, q, r, p = np.zeros_like(b), np.empty_like(b), b.copy(), b.copy()
    rho = (r * r).sum()
    for _ in range(20):
        multiply(a, p, q)
        alpha = rho / (p * q).sum()
        previous, rho = rho, 0.0
        for i in range(len(b)):
            x[i] += alpha * p[i]
            r[i] -= alpha * q[i]
            rho += r[i] * r[i]
        for i in range(len(b)):
            p[i] = r[i] + rho / previous * p[i]
    return x


def case() -> Case:
    n = 1000
    root = uniform(n, n, dtype=np.float64)
    arguments = [root @ root.T / n + 0.05 * np.eye(n), uniform(n, dtype=np.float64)]
    return Case(arguments, {"SciPy": scipy_blas, "Numba": loops}, tolerance=1e-9)
