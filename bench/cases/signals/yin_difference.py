import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

HOP = 160
WINDOW = 512
LAGS = 320
SHORTEST = 32


@parallel_jit
def loops(x: Array, curve: Array, period: Array) -> tuple[Array, Array]:
    for f in prange(period.size):
        frame = x[f * HOP :]
        running = np.float32(0)
        curve[f, 0] = 1
        for lag in range(1, LAGS):
            later = frame[lag:]
            d = np.float32(0)
            for j in range(WINDOW):
                gap = frame[j] - later[j]
                d += gap * gap
            running += d
            curve[f, lag] = d * np.float32(lag) / running
        period[f] = SHORTEST + np.argmin(curve[f, SHORTEST:])
    return curve, period


def case() -> Case:
    n = 5 * 16000
    # A sawtooth with a whole period, so that rounding cannot change the best lag.
    x = (np.arange(n) % 170 / 170 - 0.5).astype(np.float32) + uniform(n, low=-0.02, high=0.02)
    frames = (n - WINDOW - LAGS) // HOP + 1
    curve, period = np.empty((frames, LAGS), np.float32), np.empty(frames, np.int32)
    return Case([x], {"Numba": lambda x: loops(x, curve, period)})
