import numpy as np
from numba import prange
from scipy import signal

from cases import Array, Case, parallel_jit, uniform

ORDER, HOP = 16, 160


@parallel_jit
def loops(speech: Array, window: Array, a: Array, error: Array) -> tuple[Array, Array]:
    length = window.shape[0]
    for f in prange(a.shape[0]):
        samples = speech[f * HOP :]
        frame = np.empty(length, np.float32)
        for n in range(length):
            frame[n] = np.float32(samples[n]) * window[n]
        r = np.empty(ORDER + 1, np.float32)
        for lag in range(ORDER + 1):
            later = frame[lag:]
            total = np.float32(0)
            for n in range(length - lag):
                total += frame[n] * later[n]
            r[lag] = total
        a[f] = 0
        a[f, 0] = 1
        residual = r[0] * np.float32(1.0001)
        for m in range(1, ORDER + 1):
            total = np.float32(0)
            for j in range(m):
                total += a[f, j] * r[m - j]
            k = -total / residual
            for j in range(m // 2 + 1):
                low, high = a[f, j], a[f, m - j]
                a[f, j], a[f, m - j] = low + k * high, high + k * low
            residual *= np.float32(1) - k * k
        error[f] = residual
    return a, error


def case() -> Case:
    frames, length = 6000, 400
    noise = uniform((frames - 1) * HOP + length, low=-4000, high=4000)
    speech = signal.lfilter([1], [1, -1.1, 0.6], noise).astype(np.int16)
    a, error = np.empty((frames, ORDER + 1), np.float32), np.empty(frames, np.float32)
    peers = {"Numba": lambda speech, window, _: loops(speech, window, a, error)}
    return Case([speech, np.hamming(length).astype(np.float32), frames], peers)
