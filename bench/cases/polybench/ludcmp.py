import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n = 600
    factors = np.empty((n, n))

    def with_lapack(a: Array, b: Array) -> Array:
        np.copyto(factors, a)
        packed, pivots, _ = lapack.dgetrf(factors.T, overwrite_a=True)
        x: Array = lapack.dgetrs(packed, pivots, b, trans=1)[0]
        return x

    return Case(
        [uniform(n, n, dtype=np.float64) + 60 * np.eye(n), uniform(n, dtype=np.float64)],
        {"LAPACK": with_lapack},
        tolerance=1e-9,
    )
