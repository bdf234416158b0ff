"""A regression of 120 responses on 200 predictors."""

import numpy as np
from scipy.linalg import blas, lapack

from cases import Array, Case, jit, uniform


def with_scipy(a: Array, pivots: int) -> Array:
    # All the sweeps at once, in blocks.
    factor, _ = lapack.dpotrf(a[:pivots, :pivots])
    upper, _ = lapack.dpotri(factor, overwrite_c=True)
    cross = np.asfortranarray(a[:pivots, pivots:])
    coefficients = blas.dsymm(1.0, upper, cross)
    a[:pivots, :pivots] = upper + np.triu(upper, 1).T
    a[:pivots, pivots:] = coefficients
    a[pivots:, :pivots] = -coefficients.T
    a[pivots:, pivots:] -= blas.dgemm(1.0, cross, coefficients, trans_a=True)
    return a


@jit
def with_numba(a: Array, pivots: int) -> Array:
    n = len(a)
    for k in range(pivots):
        pivot = a[k, k]
        row = a[k] / pivot  # a copy cannot alias the rows that it updates
        for i in range(n):
            if i != k:
                factor = a[i, k]
                for j in range(n):
                    a[i, j] -= factor * row[j]
                a[i, k] = -factor / pivot
        a[k] = row
        a[k, k] = 1 / pivot
    return a


def case() -> Case:
    data = uniform(1000, 320, dtype=np.float64)
    return Case([data.T @ data / 1000, 200], {"scipy": with_scipy, "numba": with_numba}, tolerance=1e-9, restores=True)
