import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def case() -> Case:
    ab = np.zeros((400, 450))

    def with_blas(alpha: float, beta: float, a: Array, b: Array, c: Array, d: Array) -> Array:
        blas.dgemm(alpha, b.T, a.T, 0.0, ab.T, overwrite_c=True)
        blas.dgemm(1.0, c.T, ab.T, beta, d.T, overwrite_c=True)
        return d

    return Case(
        [
            1.5,
            0.5,
            uniform(400, 550, dtype=np.float64),
            uniform(550, 450, dtype=np.float64),
            uniform(450, 600, dtype=np.float64),
            uniform(400, 600, dtype=np.float64),
        ],
        {"BLAS": with_blas},
        tolerance=1e-9,
    )
