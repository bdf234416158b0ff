import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(frames: Array, omega: Array, power: Array) -> Array:
    coefficient = np.float32(2) * np.cos(omega)
    tones = len(omega)
    for f in prange(frames.shape[0]):
        s1 = np.zeros(tones, np.float32)
        s2 = np.zeros(tones, np.float32)
        for n in range(frames.shape[1]):
            sample = frames[f, n]
            for k in range(tones):
                s1[k], s2[k] = sample + coefficient[k] * s1[k] - s2[k], s1[k]
        for k in range(tones):
            power[f, k] = s1[k] * s1[k] + s2[k] * s2[k] - coefficient[k] * s1[k] * s2[k]
    return power


def case() -> Case:
    count, length = 8192, 205
    hertz = np.array([697, 770, 852, 941, 1209, 1336, 1477, 1633])
    omega = (2 * np.pi / 8000 * np.concatenate([hertz, 2 * hertz])).astype(np.float32)
    tones = len(omega)
    power = np.empty((count, tones), np.float32)
    bins = np.empty((count, tones), np.complex64)

    def product(frames: Array, omega: Array) -> Array:
        basis = np.exp(-1j * np.outer(np.arange(length), omega)).astype(np.complex64)
        np.matmul(frames, basis.view(np.float32), out=bins.view(np.float32))
        np.abs(bins, out=power)
        np.square(power, out=power)
        return power

    peers = {"NumPy": product, "Numba": lambda frames, omega: loops(frames, omega, power)}
    return Case([uniform(count, length), omega], peers)
