"""A minute of 32 EEG channels at 250 Hz, at 20 window lengths."""

import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(x: Array, window: Array) -> Array:
    channels, samples = x.shape
    fluctuation = np.empty((channels, len(window)))
    for c in numba.prange(channels):
        mean = 0.0
        for t in range(samples):
            mean += x[c, t]
        mean /= samples
        profile, running = np.empty(samples), 0.0
        for t in range(samples):
            running += x[c, t] - mean
            profile[t] = running
        for s in range(len(window)):
            n = window[s]
            time = np.empty(n)
            for t in range(n):
                time[t] = t - (n - 1) / 2
            spread, squares = n * (n * n - 1.0) / 12, 0.0
            for w in range(samples // n):
                piece = profile[w * n : (w + 1) * n]
                level, trend = 0.0, 0.0
                for t in range(n):
                    level += piece[t]
                    trend += time[t] * piece[t]
                level /= n
                trend /= spread
                for t in range(n):
                    miss = piece[t] - level - trend * time[t]
                    squares += miss * miss
            fluctuation[c, s] = np.sqrt(squares / (samples // n * n))
    return fluctuation


def case() -> Case:
    window = np.round(np.geomspace(16, 2500, 20)).astype(np.int32)
    return Case([uniform(32, 15000), window], {"numba": with_numba}, tolerance=1e-8)
