import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def dgetrf(a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = lapack.dgetrf(a.T, overwrite_a=1)
    return lu.T, pivots


def case() -> Case:
    return Case([uniform(128, 4000, dtype=np.float64)], {"SciPy": dgetrf}, 1e-9, restores=True)
