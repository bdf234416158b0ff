import numba
import numpy as np
from numba import prange

from cases import Array, Case, uniform

CHUNKS = 8


def loops(x: Array) -> tuple[Array, Array, Array, Array, Array]:
    n, width = x.shape
    counts, sums, squares = np.empty((CHUNKS, width), np.int64), np.empty((CHUNKS, width)), np.empty((CHUNKS, width))
    lows, highs = np.empty((CHUNKS, width)), np.empty((CHUNKS, width))
    for c in prange(CHUNKS):
        seen, total = np.zeros(width, np.int64), np.zeros(width)
        least, greatest = np.full(width, np.inf), np.full(width, -np.inf)
        for i in range(c * n // CHUNKS, (c + 1) * n // CHUNKS):
            for d in range(width):
                v = x[i, d]
                seen[d] += v == v
                total[d] += v if v == v else 0.0
                least[d] = v if v < least[d] else least[d]
                greatest[d] = v if v > greatest[d] else greatest[d]
        counts[c], sums[c], lows[c], highs[c] = seen, total, least, greatest
    count, mean, low, high = np.empty(width, np.int64), np.empty(width), np.empty(width), np.empty(width)
    for d in prange(width):
        count[d], low[d], high[d] = counts[:, d].sum(), lows[:, d].min(), highs[:, d].max()
        mean[d] = sums[:, d].sum() / count[d]
    for c in prange(CHUNKS):
        spread = np.zeros(width)
        for i in range(c * n // CHUNKS, (c + 1) * n // CHUNKS):
            for d in range(width):
                v = x[i, d] - mean[d]
                spread[d] += v * v if v == v else 0.0
        squares[c] = spread
    return count, mean, np.sqrt(squares.sum(axis=0) / (count - 1)), low, high


def case() -> Case:
    x = uniform(50_000, 48, dtype=np.float64, low=0, high=100)
    x[uniform(*x.shape, low=0, high=1, seed=1) < 0.05] = np.nan
    # The fastmath of parallel_jit would drop the tests for NaN.
    peer = numba.njit(loops, parallel=True, error_model="numpy", cache=True)
    return Case([x], {"Numba": peer}, 1e-10)
