import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def tile_rows(start: Array, rank: Array, u: Array, v: Array, x: Array) -> Array:
    rows, columns = start.shape
    side = x.shape[1]
    y = np.empty((rows, side), np.float32)
    for i in numba.prange(rows):
        out = y[i]
        out[:] = 0
        for j in range(columns):
            piece = x[j]
            for r in range(start[i, j], start[i, j] + rank[i, j]):
                left, right = u[r], v[r]
                coefficient = np.float32(0)
                for b in range(side):
                    coefficient += right[b] * piece[b]
                for b in range(side):
                    out[b] += coefficient * left[b]
    return y


def case() -> Case:
    rows, columns, side = 32, 75, 128
    # Ranks fall away from the diagonal, as in the reconstructor of an adaptive optics system.
    distance = np.abs(np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns))
    rank = (2 + 36 * np.exp(-8 * distance) + uniform(rows, columns, low=0, high=4)).astype(np.int32)
    start = (np.cumsum(rank).reshape(rank.shape) - rank).astype(np.int32)
    total = int(rank.sum())
    arguments = [start, rank, uniform(total, side), uniform(total, side, seed=1), uniform(columns, side)]
    return Case(arguments, {"numba": tile_rows})
