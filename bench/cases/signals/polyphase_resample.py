import numpy as np
import scipy.signal
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, flipped: Array, y: Array) -> Array:
    taps = flipped.shape[1]
    for c in prange(y.shape[0]):
        for m in range(y.shape[1]):
            end = m * 147 // 160 + 1
            count = min(taps, end)
            weights = flipped[m * 147 % 160, taps - count :]
            window = x[c, end - count :]
            total = np.float32(0)
            for t in range(count):
                total += weights[t] * window[t]
            y[c, m] = total
    return y


def case() -> Case:
    h = (160 * scipy.signal.firwin(160 * 32, 1 / 160)).astype(np.float32)
    bank = h.reshape(32, 160).T.copy()
    flipped = bank[:, ::-1].copy()
    y = np.empty((2, 144000), np.float32)
    peers = {
        "Numba": lambda x, _: loops(x, flipped, y),
        "SciPy": lambda x, _: scipy.signal.upfirdn(h, x, 160, 147)[:, :144000],
    }
    return Case([uniform(2, 132300), bank], peers)
