import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

WIDTH = 17
HALF = 8


@jit
def medians(v: Array) -> Array:
    """Of each column, by exchanges of whole rows: they vectorize, which a sliding sorted window does not."""
    for done in range(HALF + 1):
        for k in range(WIDTH - 1 - done):
            low, high = v[k], v[k + 1]
            for f in range(low.size):
                a, b = low[f], high[f]
                low[f] = min(a, b)
                high[f] = max(a, b)
    middle: Array = v[HALF]
    return middle


@parallel_jit
def loops(s: Array, rows: Array, columns: Array, out: Array) -> Array:
    frames, bins = s.shape
    for t in prange(frames):
        along_time, along_frequency = np.empty((WIDTH, bins), np.float32), np.empty((WIDTH, bins), np.float32)
        padded = s[t][columns]
        for k in range(WIDTH):
            row, shifted = s[rows[t + k]], padded[k:]
            for f in range(bins):
                along_time[k, f] = row[f]
                along_frequency[k, f] = shifted[f]
        h, p = medians(along_time), medians(along_frequency)
        for f in range(bins):
            out[t, f] = s[t, f] * (h[f] * h[f] / (h[f] * h[f] + p[f] * p[f]))
    return out


def case() -> Case:
    s = uniform(431, 1025, low=0.01, high=1)
    rows, columns = (np.pad(np.arange(n), HALF, "symmetric") for n in s.shape)
    out = np.empty_like(s)
    return Case([s], {"Numba": lambda s: loops(s, rows, columns, out)})
