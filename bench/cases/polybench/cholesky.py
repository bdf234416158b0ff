import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def with_lapack(a: Array) -> Array:
    lapack.dpotrf(a.T, lower=0, clean=0, overwrite_a=True)
    return a


def case() -> Case:
    n = 800
    root = uniform(n, n, dtype=np.float64)
    return Case([root @ root.T / n + np.eye(n)], {"LAPACK": with_lapack}, tolerance=1e-9, restores=True)
