import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def scipy_lapack(a: Array) -> Array:
    lapack.dpotrf(a.T, lower=False, clean=False, overwrite_a=True)
    return a


def case() -> Case:
    n = 700
    root = uniform(n, n, dtype=np.float64)
    return Case([root @ root.T / n + np.eye(n)], {"SciPy": scipy_lapack}, tolerance=1e-10, restores=True)
