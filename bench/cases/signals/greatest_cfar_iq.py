import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit

TRAIN, GUARD = 16, 2
REACH = TRAIN + GUARD


@parallel_jit
def loops(iq: Array, factor: np.float32, hit: Array) -> Array:
    cells = hit.shape[1]
    scale = factor / np.float32(TRAIN)
    for p in prange(hit.shape[0]):
        power = np.zeros(cells + 2 * REACH, np.int32)
        for r in range(cells):
            power[r + REACH] = iq[p, 2 * r] * iq[p, 2 * r] + iq[p, 2 * r + 1] * iq[p, 2 * r + 1]
        clutter = np.empty(cells + REACH + GUARD + 1, np.int32)
        for r in range(clutter.shape[0]):
            total = np.int32(0)
            for t in range(TRAIN):
                total = np.int32(total + power[r + t])
            clutter[r] = total
        for r in range(cells):
            noise = max(clutter[r], clutter[r + REACH + GUARD + 1])
            hit[p, r] = np.float32(power[r + REACH]) > scale * np.float32(noise)
    return hit


def case() -> Case:
    pulses, cells = 512, 8192
    # A 12-bit converter keeps the window sums within 32 bits.
    iq = np.random.default_rng(0).normal(0, 300, (pulses, cells, 2)).clip(-2048, 2047).astype(np.int16)
    hit = np.empty((pulses, cells), np.uint8)
    peers = {"Numba": lambda iq, factor: loops(iq.reshape(pulses, -1), np.float32(factor), hit)}
    return Case([iq, 8.0], peers, tolerance=0)
