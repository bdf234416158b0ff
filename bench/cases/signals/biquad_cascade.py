import numpy as np
import scipy.signal
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, sos: Array, y: Array) -> Array:
    for c in prange(x.shape[0]):
        z = np.zeros((len(sos), 2), np.float32)
        for n in range(x.shape[1]):
            v = x[c, n]
            for s in range(len(sos)):
                w = sos[s, 0] * v + z[s, 0]
                z[s, 0] = sos[s, 1] * v - sos[s, 4] * w + z[s, 1]
                z[s, 1] = sos[s, 2] * v - sos[s, 5] * w
                v = w
            y[c, n] = v
    return y


def case() -> Case:
    sections = scipy.signal.butter(8, 0.25, output="sos").astype(np.float32)
    y = np.empty((16, 48000), np.float32)
    peers = {"Numba": lambda x, sos: loops(x, sos, y), "SciPy": lambda x, sos: scipy.signal.sosfilt(sos, x)}
    return Case([uniform(16, 48000), sections], peers)
