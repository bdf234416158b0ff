import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def move_diagonal(a: Array) -> Array:
    """Factors of the transpose have their ones in U. This rescales them to have the ones in L."""
    inverse = 1 / np.diag(a)
    for i in range(len(a)):
        left, pivot, right = a[i, :i], a[i, i], a[i, i + 1 :]
        for j in range(len(left)):
            left[j] *= inverse[j]
        for j in range(len(right)):
            right[j] *= pivot
    return a


def with_lapack(a: Array) -> Array:
    lapack.dgetrf(a.T, overwrite_a=True)
    return move_diagonal(a)


def case() -> Case:
    n = 700
    # The diagonal is large enough that LAPACK swaps no rows.
    return Case(
        [uniform(n, n, dtype=np.float64) + 60 * np.eye(n)], {"LAPACK": with_lapack}, tolerance=1e-9, restores=True
    )
