import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def with_lapack(a: Array, factor: Array) -> Array:
    # The transposes are in Fortran's order, so nothing is copied.
    reduced: Array = lapack.dsygst(a.T, factor.T, itype=1, lower=1, overwrite_a=1)[0]
    return reduced.T


def case() -> Case:
    n = 450
    a, b = uniform(n, n, dtype=np.float64), uniform(n, n, dtype=np.float64, seed=1)
    factor = np.ascontiguousarray(np.linalg.cholesky(b @ b.T / n + np.eye(n)).T)
    return Case([a + a.T, factor], {"scipy": with_lapack}, tolerance=1e-10, restores=True)
