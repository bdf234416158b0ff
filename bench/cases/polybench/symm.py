import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def with_blas(alpha: float, beta: float, a: Array, b: Array, c: Array) -> Array:
    blas.dsymm(alpha, a.T, b.T, beta, c.T, side=1, lower=0, overwrite_c=True)
    return c


def case() -> Case:
    return Case(
        [
            1.5,
            0.5,
            uniform(500, 500, dtype=np.float64),
            uniform(500, 600, dtype=np.float64),
            uniform(500, 600, seed=1, dtype=np.float64),
        ],
        {"BLAS": with_blas},
        tolerance=1e-9,
    )
