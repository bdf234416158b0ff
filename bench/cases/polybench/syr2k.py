import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def with_blas(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    blas.dsyr2k(alpha, a.T, b.T, beta, c.T, trans=1, lower=0, overwrite_c=True)
    return c


def case() -> Case:
    return Case(
        [
            1.5,
            0.5,
            uniform(600, 500, dtype=np.float64),
            uniform(600, 500, seed=1, dtype=np.float64),
            uniform(600, 600, dtype=np.float64),
        ],
        {"BLAS": with_blas},
        tolerance=1e-9,
    )
