import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def rotations(factor: Array, observations: Array) -> Array:
    x = observations.copy()
    # Rows outermost, so that the factor passes through the cache once.
    for k in range(factor.shape[0]):
        row = factor[k, k + 1 :]
        for r in range(x.shape[0]):
            length = np.sqrt(factor[k, k] * factor[k, k] + x[r, k] * x[r, k])
            c, s = factor[k, k] / length, x[r, k] / length
            factor[k, k] = length
            rest = x[r, k + 1 :]
            for j in range(row.size):
                old, new = row[j], rest[j]
                row[j] = c * old + s * new
                rest[j] = c * new - s * old
    return factor


def stacked_qr(factor: Array, observations: Array) -> Array:
    upper = lapack.stpqrt(0, 16, factor, observations)[0]
    # Reflectors leave the diagonal negative.
    np.multiply(upper, np.sign(upper.diagonal())[:, None], out=factor)
    return factor


def case() -> Case:
    n = 1200
    factor = np.triu(uniform(n, n, low=-0.1, high=0.1), 1) + np.diag(uniform(n, low=3, high=5))
    return Case([factor, uniform(12, n)], {"numba": rotations, "scipy": stacked_qr}, restores=True)
