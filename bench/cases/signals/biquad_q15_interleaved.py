import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@parallel_jit
def by_channel(x: Array, coef: Array, y: Array) -> Array:
    planar = np.empty((x.shape[1], x.shape[0]), np.int16)
    for c in prange(x.shape[1]):
        row = planar[c]
        for t in range(row.size):
            row[t] = x[t, c]
        for s in range(coef.shape[0]):
            b0, b1, b2, a1, a2 = coef[s]
            x1 = x2 = y1 = y2 = np.int64(0)
            for t in range(row.size):
                v = np.int64(row[t])
                w = np.int64(min(max((b0 * v + b1 * x1 + b2 * x2 - a1 * y1 - a2 * y2 + 8192) >> 14, -32768), 32767))
                x2, x1, y2, y1 = x1, v, y1, w
                row[t] = w
    for t in prange(x.shape[0]):
        for c in range(x.shape[1]):
            y[t, c] = planar[c, t]
    return y


@jit
def by_frame(x: Array, coef: Array, y: Array) -> Array:
    state = np.zeros((coef.shape[0], 4, x.shape[1]), np.int16)
    for t in range(x.shape[0]):
        for c in range(x.shape[1]):
            y[t, c] = x[t, c]
        for s in range(coef.shape[0]):
            b0, b1, b2, a1, a2 = coef[s]
            for c in range(x.shape[1]):
                v, x1, x2, y1, y2 = y[t, c], state[s, 0, c], state[s, 1, c], state[s, 2, c], state[s, 3, c]
                w = np.int64(min(max((b0 * v + b1 * x1 + b2 * x2 - a1 * y1 - a2 * y2 + 8192) >> 14, -32768), 32767))
                state[s, 0, c], state[s, 1, c], state[s, 2, c], state[s, 3, c] = v, x1, w, y1
                y[t, c] = w
    return y


def peaking(hertz: float, decibels: float) -> Array:
    gain, angle = 10 ** (decibels / 40), 2 * np.pi * hertz / 48000
    alpha, middle = np.sin(angle) / 2, -2 * np.cos(angle)
    section = np.array([1 + alpha * gain, middle, 1 - alpha * gain, middle, 1 - alpha / gain])
    return np.asarray(np.round(16384 * section / (1 + alpha / gain)), np.int16)


def case() -> Case:
    audio = uniform(48000, 8, dtype=np.int16, low=-20000, high=20000)
    sections = np.array([peaking(*band) for band in [(250, 3), (800, -4), (2000, 2), (5000, -3), (12000, 4)]])
    y = np.empty_like(audio)
    peers = {
        "Numba by channel": lambda x, coef: by_channel(x, coef, y),
        "Numba by frame": lambda x, coef: by_frame(x, coef, y),
    }
    return Case([audio, sections], peers, tolerance=0)
