import numpy as np
from numba import prange
from scipy import signal

from cases import Array, Case, parallel_jit, uniform

UP = 4
SPAN = 12


@parallel_jit
def loops(symbols: Array, taps: Array, wave: Array) -> Array:
    padded = np.zeros((symbols.shape[0] + SPAN - 1, 2), np.float32)
    for n in prange(symbols.shape[0]):
        padded[n + SPAN - 1, 0] = symbols[n, 0]
        padded[n + SPAN - 1, 1] = symbols[n, 1]
    for n in prange(symbols.shape[0]):
        for phase in range(UP):
            real = imag = np.float32(0)
            for t in range(SPAN):
                tap = taps[UP * (SPAN - 1 - t) + phase]
                real += tap * padded[n + t, 0]
                imag += tap * padded[n + t, 1]
            wave[UP * n + phase, 0] = real
            wave[UP * n + phase, 1] = imag
    return wave


def case() -> Case:
    n = 1 << 18
    wave = np.empty((UP * n, 2), np.float32)
    peers = {
        "SciPy": lambda symbols, taps: signal.upfirdn(taps, symbols, UP, axis=0)[: UP * n],
        "Numba": lambda symbols, taps: loops(symbols, taps, wave),
    }
    qam16 = 2 * uniform(n, 2, dtype=np.int32, low=0, high=4) - 3
    return Case([qam16.astype(np.float32), (UP * signal.firwin(UP * SPAN, 1 / UP)).astype(np.float32)], peers)
