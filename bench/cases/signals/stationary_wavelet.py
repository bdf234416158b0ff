import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

LEVELS = 5
SYM4 = [-0.07576571, -0.02963553, 0.49761867, 0.80373875, 0.29785780, -0.09921954, -0.01260397, 0.03222310]


@parallel_jit
def loops(x: Array, low: Array, high: Array, smooth: Array, detail: Array) -> tuple[Array, Array]:
    n = x.shape[1]
    for c in prange(x.shape[0]):
        wrapped = np.empty(n + (7 << (LEVELS - 1)), np.float32)
        for level in range(LEVELS):
            step = 1 << level
            source = x[c] if level == 0 else smooth[c]
            for i in range(n):
                wrapped[i] = source[i]
            for i in range(7 * step):
                wrapped[n + i] = source[i]
            for i in range(n):
                a = d = np.float32(0)
                for t in range(8):
                    # An unsigned index spares the test for negative ones, which would stop vectorization.
                    value = wrapped[np.uint64(i + t * step)]
                    a += low[t] * value
                    d += high[t] * value
                smooth[c, i] = a
                detail[c, level, i] = d
    return smooth, detail


def case() -> Case:
    channels, n = 32, 16384
    scaling = np.array(SYM4, np.float32)
    wavelet = scaling[::-1] * np.array([-1, 1] * 4, np.float32)
    smooth, detail = np.empty((channels, n), np.float32), np.empty((channels, LEVELS, n), np.float32)
    peers = {"Numba": lambda x, low, high: loops(x, low, high, smooth, detail)}
    return Case([uniform(channels, n), scaling, wavelet], peers)
