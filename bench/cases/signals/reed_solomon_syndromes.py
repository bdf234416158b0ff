import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(blocks: Array, logarithm: Array, power: Array, roots: int) -> tuple[Array, Array]:
    count, length = blocks.shape
    # A table of products for each root leaves one lookup in each step.
    times = np.zeros((roots, 256), np.uint8)
    for j in range(roots):
        for s in range(1, 256):
            times[j, s] = power[(logarithm[s] + j) % 255]
    syndromes, damaged = np.zeros((count, roots), np.uint8), np.empty(count, np.bool_)
    for b in numba.prange(count):
        row = syndromes[b]
        for n in range(length):
            symbol = blocks[b, n]
            for j in range(roots):
                row[j] = symbol ^ times[j, row[j]]
        damaged[b] = row.any()
    return syndromes, damaged


def case() -> Case:
    power, logarithm, value = np.empty(255, np.uint8), np.zeros(256, np.uint8), 1
    for exponent in range(255):
        power[exponent], logarithm[value] = value, exponent
        value = value << 1 ^ (0x11D if value & 128 else 0)
    blocks = uniform(4000, 204, dtype=np.uint8, low=0, high=256)
    blocks[::50] = 0  # a valid word, so that both verdicts occur
    return Case([blocks, logarithm, power, 16], {"Numba": with_numba}, tolerance=0)
