import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform

BLOCKS, SIDE = 400, 24


@jit
def with_numba(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
    gain, x = np.empty_like(upper), np.empty_like(rhs)
    work = np.empty((SIDE, 2 * SIDE))  # the diagonal block beside the upper one, so that rows are long
    pivot_row = np.empty(2 * SIDE)
    for k in range(len(rhs)):
        d = diagonal[k] - lower[k] @ gain[k - 1] if k else diagonal[k].copy()
        y = rhs[k] - lower[k] @ x[k - 1] if k else rhs[k].copy()
        for i in range(SIDE):
            for j in range(SIDE):
                work[i, j], work[i, SIDE + j] = d[i, j], upper[k, i, j]
        for p in range(SIDE):
            reciprocal = 1 / work[p, p]
            y[p] *= reciprocal
            for j in range(2 * SIDE):
                work[p, j] *= reciprocal
                pivot_row[j] = work[p, j]
            for i in range(SIDE):
                if i != p:
                    factor = work[i, p]
                    y[i] -= factor * y[p]
                    for j in range(2 * SIDE):
                        work[i, j] -= factor * pivot_row[j]
        for i in range(SIDE):
            x[k, i] = y[i]
            for j in range(SIDE):
                gain[k, i, j] = work[i, SIDE + j]
    for k in range(len(rhs) - 2, -1, -1):
        x[k] -= gain[k] @ x[k + 1]
    return x


def case() -> Case:
    lower, diagonal, upper = (uniform(BLOCKS, SIDE, SIDE, dtype=np.float64, seed=seed) for seed in range(3))
    diagonal += 3 * SIDE * np.eye(SIDE)

    # A user of LAPACK would assemble the matrix in band storage to begin with.
    width = 2 * SIDE - 1
    band = np.zeros((3 * width + 1, BLOCKS * SIDE), order="F")
    places: Array = np.indices(diagonal.shape)
    k, i, j = places
    for offset, blocks in ((-1, lower), (0, diagonal), (1, upper)):
        inside = (k + offset >= 0) & (k + offset < BLOCKS)
        row, column = (k * SIDE + i)[inside], ((k + offset) * SIDE + j)[inside]
        band[2 * width + row - column, column] = blocks[inside]

    def with_scipy(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
        x: Array = lapack.dgbsv(width, width, band, rhs.ravel())[2]
        return x.reshape(rhs.shape)

    arguments = [lower, diagonal, upper, uniform(BLOCKS, SIDE, dtype=np.float64)]
    return Case(arguments, {"scipy": with_scipy, "numba": with_numba}, tolerance=1e-10)
