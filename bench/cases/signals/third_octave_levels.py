import numpy as np
from numba import prange
from scipy import signal

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, sos: Array, levels: Array) -> Array:
    for b in prange(sos.shape[0]):
        z = np.zeros((sos.shape[1], 2))
        energy = 0.0
        for n in range(x.shape[0]):
            v = x[n]
            for s in range(sos.shape[1]):
                y = sos[b, s, 0] * v + z[s, 0]
                z[s, 0] = sos[b, s, 1] * v - sos[b, s, 4] * y + z[s, 1]
                z[s, 1] = sos[b, s, 2] * v - sos[b, s, 5] * y
                v = y
            energy += v * v
        levels[b] = 10 * np.log10(energy / x.shape[0])
    return levels


def case() -> Case:
    rate = 48000
    centres = 1000 * 10 ** (np.arange(-17, 14) / 10)
    edges = np.array([10**-0.05, 10**0.05])
    bank = np.stack([signal.butter(3, centre * edges, "bandpass", output="sos", fs=rate) for centre in centres])
    levels = np.empty(len(bank))

    def with_scipy(x: Array, sos: Array) -> Array:
        for b, sections in enumerate(sos):
            y = signal.sosfilt(sections, x)
            levels[b] = 10 * np.log10(y @ y / len(y))
        return levels

    peers = {"SciPy": with_scipy, "Numba": lambda x, sos: loops(x, sos, levels)}
    return Case([uniform(rate, dtype=np.float64), bank], peers, tolerance=1e-8)
