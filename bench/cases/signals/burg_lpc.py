import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(frames: Array, order: int, coefficients: Array) -> Array:
    for frame in prange(frames.shape[0]):
        forward, backward = frames[frame].copy(), frames[frame].copy()
        a, before = coefficients[frame], np.empty(order + 1, np.float32)
        a[:] = 0
        a[0] = 1
        for m in range(1, order + 1):
            ahead = forward[m:]
            cross = energy = np.float32(0)
            for n in range(len(ahead)):
                cross += ahead[n] * backward[n]
                energy += ahead[n] * ahead[n] + backward[n] * backward[n]
            k = np.float32(-2) * cross / energy
            for n in range(len(ahead)):
                f, b = ahead[n], backward[n]
                ahead[n], backward[n] = f + k * b, b + k * f
            for i in range(m):
                before[i] = a[i]
            for i in range(1, m + 1):
                a[i] += k * before[m - i]
    return coefficients


def case() -> Case:
    noise = uniform(2000, 401)
    frames = noise[:, 1:] + np.float32(0.8) * noise[:, :-1]
    coefficients = np.empty((2000, 17), np.float32)
    return Case([frames, 16], {"Numba": lambda frames, order: loops(frames, order, coefficients)})
