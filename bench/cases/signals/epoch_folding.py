import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BLOCK = 2048


@parallel_jit
def with_numba(x: Array, frequency: Array, drift: Array, interval: float, bins: int) -> tuple[Array, Array]:
    mean, variance = x.mean(), x.var()
    profile, chi2 = np.empty((frequency.size, bins), np.float32), np.empty(frequency.size, np.float32)
    for t in numba.prange(frequency.size):
        total, hits, where = np.zeros(bins, np.float32), np.zeros(bins, np.int32), np.empty(BLOCK, np.uint32)
        rate, bend = frequency[t], 0.5 * drift[t]
        for first in range(0, x.size, BLOCK):
            part = x[first : first + BLOCK]
            # The phases vectorize once they are apart from the scatter.
            for n in range(part.size):
                time = (first + n) * interval
                turns = time * (rate + bend * time)
                where[n] = min(np.int32((turns - np.floor(turns)) * bins), np.int32(bins - 1))
            for n in range(part.size):
                total[where[n]] += part[n]
                hits[where[n]] += 1
        score = 0.0
        for b in range(bins):
            profile[t, b] = total[b] / max(hits[b], 1)
            score += hits[b] * (profile[t, b] - mean) ** 2
        chi2[t] = score / variance
    return profile, chi2


def case() -> Case:
    length, trials, interval = 131072, 96, 1e-3
    pulses = np.exp(20 * (np.cos(2 * np.pi * 29.946 * interval * np.arange(length)) - 1))
    x = (0.3 * pulses + uniform(length)).astype(np.float32)
    frequency = uniform(trials, dtype=np.float64, low=29.92, high=29.97)
    drift = uniform(trials, dtype=np.float64, low=-1e-5, high=0, seed=1)
    return Case([x, frequency, drift, interval, 64], {"numba": with_numba})
