import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def strsm(alpha: float, lower: Array, b: Array) -> Array:
    # BLAS sees the transposes, so it solves X^T L = alpha B^T.
    x: Array = blas.strsm(alpha, lower.T, b.T, side=1, lower=0, trans_a=1, diag=1, overwrite_b=1)
    return x.T


def case() -> Case:
    n = 1000
    lower = np.tril(uniform(n, n, low=-0.03, high=0.03), -1) + np.eye(n, dtype=np.float32)
    return Case([2.0, lower, uniform(n, 200)], {"SciPy": strsm}, restores=True)
