import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def with_blas(alpha: float, a: Array, b: Array) -> Array:
    blas.dtrmm(alpha, a.T, b.T, side=1, lower=0, trans_a=1, diag=1, overwrite_b=True)
    return b


def case() -> Case:
    return Case(
        [1.5, uniform(600, 600, dtype=np.float64), uniform(600, 700, dtype=np.float64)],
        {"BLAS": with_blas},
        tolerance=1e-9,
        restores=True,
    )
