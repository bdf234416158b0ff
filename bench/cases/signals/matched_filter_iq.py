import numpy as np
from numba import prange
from scipy import ndimage, signal

from cases import Array, Case, parallel_jit, uniform

BLOCK = 1024


@parallel_jit
def loops(iq: Array, preamble: Array, metric: Array) -> Array:
    taps = len(preamble)
    p, q = preamble[:, 0].copy(), preamble[:, 1].copy()
    for block in prange((len(metric) + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        out, window = metric[first : first + BLOCK], iq[first : first + BLOCK + taps - 1]
        re, im = window[:, 0].astype(np.float32), window[:, 1].astype(np.float32)
        power = re * re + im * im
        for n in range(len(out)):
            real = imaginary = energy = np.float32(0)
            for k in range(taps):
                real += re[n + k] * p[k] + im[n + k] * q[k]
                imaginary += im[n + k] * p[k] - re[n + k] * q[k]
                energy += power[n + k]
            out[n] = (real * real + imaginary * imaginary) / energy
    return metric


def overlap_add(iq: Array, preamble: Array) -> Array:
    x, taps = iq.astype(np.float32).view(np.complex64).ravel(), len(preamble)
    correlation = signal.oaconvolve(x, preamble.view(np.complex64)[::-1, 0].conj(), "valid")
    mean = ndimage.uniform_filter1d(x.real**2 + x.imag**2, taps)[taps // 2 : taps // 2 + len(correlation)]
    metric: Array = (correlation.real**2 + correlation.imag**2) / (taps * mean)
    return metric


def case() -> Case:
    iq = uniform(200_000, 2, dtype=np.int16, low=-2048, high=2048)
    metric = np.empty(200_000 - 64 + 1, np.float32)
    peers = {"SciPy": overlap_add, "Numba": lambda iq, preamble: loops(iq, preamble, metric)}
    return Case([iq, uniform(64, 2)], peers)
