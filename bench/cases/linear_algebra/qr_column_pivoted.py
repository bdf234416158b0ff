import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def dgeqp3(a: Array) -> tuple[Array, Array, Array]:
    # The default workspace is too small for the blocked code.
    qr, order, tau, _, _ = lapack.dgeqp3(a.T, lwork=66 * (len(a) + 1), overwrite_a=1)
    return qr.T, order, tau


def case() -> Case:
    return Case([uniform(200, 600, dtype=np.float64)], {"SciPy": dgeqp3}, 1e-9, restores=True)
