import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

ADAPT = np.array([-1, -1, -1, -1, 2, 4, 6, 8], np.int32)


@parallel_jit
def loops(pcm: Array, steps: Array, codes: Array) -> Array:
    for b in prange(pcm.shape[0]):
        predicted = level = 0
        for n in range(pcm.shape[1]):
            step, error = steps[level], pcm[b, n] - predicted
            rest, change, code = abs(error), step >> 3, 0
            for bit in range(3):
                part = step >> bit
                taken = rest >= part
                code += taken * (4 >> bit)
                rest -= taken * part
                change += taken * part
            predicted = min(max(predicted + (-change if error < 0 else change), -32768), 32767)
            level = min(max(level + ADAPT[code], 0), 88)
            codes[b, n] = code + 8 * (error < 0)
    return codes


def case() -> Case:
    tone = 12000 * np.sin(0.06 * np.arange(1024 * 504)).reshape(1024, 504)
    pcm = (tone + 1500 * uniform(1024, 504)).astype(np.int16)
    steps = np.rint(np.geomspace(7, 32767, 89)).astype(np.int32)
    codes = np.empty(pcm.shape, np.uint8)
    return Case([pcm, steps], {"Numba": lambda pcm, steps: loops(pcm, steps, codes)}, tolerance=0)
