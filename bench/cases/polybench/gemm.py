import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def with_blas(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    blas.dgemm(alpha, b.T, a.T, beta, c.T, overwrite_c=True)
    return c


def case() -> Case:
    return Case(
        [
            1.5,
            0.5,
            uniform(500, 600, dtype=np.float64),
            uniform(600, 550, dtype=np.float64),
            uniform(500, 550, dtype=np.float64),
        ],
        {"BLAS": with_blas},
        tolerance=1e-9,
    )
