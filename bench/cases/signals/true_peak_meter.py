import numpy as np
from numba import prange
from scipy import signal

from cases import Array, Case, parallel_jit, uniform

BLOCK = 1024


@parallel_jit
def loops(pcm: Array, phases: Array, peak: Array) -> Array:
    count, taps = pcm.shape[0], phases.shape[1]
    for c in prange(pcm.shape[1]):
        x = np.zeros(BLOCK + taps - 1, np.float32)
        fine = np.empty(BLOCK, np.float32)
        top = np.zeros(BLOCK, np.float32)
        for start in range(0, count, BLOCK):
            length = min(BLOCK, count - start)
            for n in range(taps - 1):
                x[n] = x[BLOCK + n]
            for n in range(length):
                x[taps - 1 + n] = np.float32(pcm[start + n, c]) / np.float32(32768)
            for p in range(phases.shape[0]):
                fine[:] = 0
                for t in range(taps):
                    weight, delayed = phases[p, t], x[taps - 1 - t :]
                    for n in range(length):
                        fine[n] += weight * delayed[n]
                for n in range(length):
                    top[n] = max(top[n], abs(fine[n]))
        peak[c] = 20 * np.log10(top.max())
    return peak


def case() -> Case:
    pcm = uniform(480000, 2, dtype=np.int16, low=-12000, high=12000)
    phases = np.ascontiguousarray(4 * signal.firwin(48, 0.25).reshape(12, 4).T, np.float32)
    peak = np.empty(2, np.float32)
    return Case([pcm, phases], {"Numba": lambda pcm, phases: loops(pcm, phases, peak)})
