import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

LOW = np.array(
    [0.23037781, 0.71484657, 0.63088077, -0.02798377, -0.18703481, 0.03084138, 0.03288301, -0.0105974], np.float32
)
HIGH = LOW[::-1] * np.array([1, -1] * 4, np.float32)


@jit
def analyse(x: Array, smooth: Array, detail: Array) -> None:
    half = len(smooth)
    # Only the last three outputs wrap around.
    for i in range(half - 3):
        low = high = np.float32(0)
        for k in range(8):
            low += LOW[k] * x[2 * i + k]
            high += HIGH[k] * x[2 * i + k]
        smooth[i], detail[i] = low, high
    for i in range(half - 3, half):
        low = high = np.float32(0)
        for k in range(8):
            low += LOW[k] * x[(2 * i + k) % len(x)]
            high += HIGH[k] * x[(2 * i + k) % len(x)]
        smooth[i], detail[i] = low, high


@parallel_jit
def loops(x: Array, a3: Array, d3: Array, d2: Array, d1: Array) -> tuple[Array, Array, Array, Array]:
    for c in prange(x.shape[0]):
        a1 = np.empty(d1.shape[1], np.float32)
        a2 = np.empty(d2.shape[1], np.float32)
        analyse(x[c], a1, d1[c])
        analyse(a1, a2, d2[c])
        analyse(a2, a3[c], d3[c])
    return a3, d3, d2, d1


def case() -> Case:
    channels, length = 128, 30720
    a3, d3, d2, d1 = (np.empty((channels, length // factor), np.float32) for factor in (8, 8, 4, 2))
    return Case([uniform(channels, length)], {"Numba": lambda x: loops(x, a3, d3, d2, d1)})
