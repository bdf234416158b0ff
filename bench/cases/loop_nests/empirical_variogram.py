import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

SHARES = 8  # rows are dealt out in turn, which evens out the triangle


@parallel_jit
def with_numba(east: Array, north: Array, value: Array, lag: float, lags: int) -> tuple[Array, Array]:
    n = len(value)
    all_sums, all_counts = np.empty((SHARES, lags)), np.empty((SHARES, lags), np.int64)
    for share in numba.prange(SHARES):
        # A spare bin takes the far pairs, which saves a branch that cannot be predicted.
        sums, counts = np.zeros(lags + 1), np.zeros(lags + 1, np.int64)
        bins = np.empty(n, np.uint32)
        for i in range(share, n, SHARES):
            x, y, v = east[i], north[i], value[i]
            for j in range(i):
                bins[j] = min(np.sqrt((x - east[j]) ** 2 + (y - north[j]) ** 2) / lag, lags)
            for j in range(i):
                sums[bins[j]] += (v - value[j]) ** 2
                counts[bins[j]] += 1
        for k in range(lags):
            all_sums[share, k], all_counts[share, k] = sums[k], counts[k]
    pairs = all_counts.sum(0)
    return all_sums.sum(0) / (2 * np.maximum(pairs, 1)), pairs


def case() -> Case:
    n = 3000
    east, north = (uniform(n, dtype=np.float64, low=0, high=1000, seed=seed) for seed in (0, 1))
    value = np.sin(east / 90) * np.cos(north / 140) + 0.3 * uniform(n, dtype=np.float64, seed=2)
    return Case([east, north, value, 25.0, 24], {"numba": with_numba}, 1e-9)
