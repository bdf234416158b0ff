import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

GUARD = 2
TRAIN = 16
REACH = GUARD + TRAIN


@parallel_jit
def loops(iq: Array, factor: np.float32, hit: Array) -> Array:
    cells = iq.shape[1]
    for d in prange(iq.shape[0]):
        row = iq[d].ravel()
        power = np.zeros(cells + 2 * REACH, np.float32)
        window = np.empty(len(power) - TRAIN + 1, np.float32)
        for r in range(cells):
            power[r + REACH] = row[2 * r] * row[2 * r] + row[2 * r + 1] * row[2 * r + 1]
        for r in range(len(window)):
            total = np.float32(0)
            for k in range(TRAIN):
                total += power[r + k]
            window[r] = total
        for r in range(cells):
            noise = max(window[r], window[r + REACH + GUARD + 1]) / np.float32(TRAIN)
            hit[d, r] = power[r + REACH] > factor * noise
    return hit


def case() -> Case:
    # Whole numbers make every sum exact, so that no order of summing can flip a detection.
    iq = np.floor(uniform(512, 4096, 2, low=-40, high=40))
    iq[uniform(512, 4096, low=0) < 0.002] *= 8
    hit = np.empty((512, 4096), np.uint8)
    return Case([iq, 8.0], {"Numba": lambda iq, factor: loops(iq, np.float32(factor), hit)}, tolerance=0)
