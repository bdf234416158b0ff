import numpy as np
from numba import prange
from scipy.signal import firwin

from cases import Array, Case, parallel_jit, uniform

DECIMATION = 10
BLOCK = 1024


@parallel_jit
def loops(iq: Array, taps: Array, step: int, re: Array, im: Array, out: Array) -> Array:
    # One sine and cosine a block and a table within it, since Numba's own do not vectorize.
    radians = 2 * np.pi * step / 2**32
    within = np.arange(BLOCK) * radians
    cosines, sines = np.cos(within).astype(np.float32), np.sin(within).astype(np.float32)
    for block in prange((re.size + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        c0, s0 = np.float32(np.cos(start * radians)), np.float32(np.sin(start * radians))
        source, real, imaginary = iq.reshape(-1)[2 * start :], re[start : start + BLOCK], im[start : start + BLOCK]
        for n in range(real.size):
            c, s = c0 * cosines[n] - s0 * sines[n], s0 * cosines[n] + c0 * sines[n]
            i, q = np.float32(source[2 * n]), np.float32(source[2 * n + 1])
            real[n] = i * c + q * s
            imaginary[n] = q * c - i * s
    for m in prange(out.shape[0]):
        left, right = re[m * DECIMATION :], im[m * DECIMATION :]
        a, b = np.float32(0), np.float32(0)
        for t in range(taps.size):
            a += taps[t] * left[t]
            b += taps[t] * right[t]
        out[m, 0] = a / np.float32(32768)
        out[m, 1] = b / np.float32(32768)
    return out


def case() -> Case:
    n = 1 << 20
    iq = uniform(n, 2, dtype=np.int16, low=-20000, high=20000)
    taps = firwin(128, 0.8 / DECIMATION).astype(np.float32)
    re, im = np.empty(n, np.float32), np.empty(n, np.float32)
    out = np.empty(((n - taps.size) // DECIMATION + 1, 2), np.float32)
    return Case([iq, taps, 447392427], {"Numba": lambda iq, taps, step: loops(iq, taps, step, re, im, out)})
