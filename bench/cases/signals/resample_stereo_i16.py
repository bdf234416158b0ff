import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

UP, DOWN = 147, 160


@parallel_jit
def loops(pcm: Array, bank: Array, out: Array) -> Array:
    for m in prange(out.shape[0]):
        position = np.int64(m) * DOWN
        taps = bank[position % UP]
        window = pcm[2 * (position // UP) :]
        left, right = np.int32(0), np.int32(0)
        for t in range(taps.shape[0]):
            left = np.int32(left + taps[t] * window[2 * t])
            right = np.int32(right + taps[t] * window[2 * t + 1])
        out[m, 0] = min(max((left + 8192) >> 14, -32768), 32767)
        out[m, 1] = min(max((right + 8192) >> 14, -32768), 32767)
    return out


def case() -> Case:
    seconds, taps = 10, 64
    offset = np.arange(taps) - (taps // 2 - 1) - np.arange(UP)[:, None] / UP
    bank = np.rint(16384 * 0.88 * np.sinc(0.88 * offset) * np.cos(np.pi * offset / taps) ** 2).astype(np.int16)
    pcm = uniform(48000 * seconds + taps, 2, dtype=np.int16, low=-24000, high=24000)
    out = np.empty((44100 * seconds, 2), np.int16)
    return Case([pcm, bank, len(out)], {"Numba": lambda pcm, bank, _: loops(pcm.ravel(), bank, out)}, tolerance=0)
