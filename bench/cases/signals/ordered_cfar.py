import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

GUARD, TRAIN, RANK = 2, 16, 24
REACH = GUARD + TRAIN


@parallel_jit
def loops(power: Array, alpha: float, hit: Array) -> Array:
    bins = power.shape[1]
    for r in prange(power.shape[0]):
        level = np.empty(bins + 2 * REACH, np.float32)
        for d in range(bins):
            level[REACH + d] = np.float32(alpha) * power[r, d]
        for d in range(REACH):
            level[d] = level[bins + d]
            level[REACH + bins + d] = level[REACH + d]
        beaten = np.zeros(bins, np.int32)
        for k in range(GUARD + 1, REACH + 1):
            before, after = level[REACH - k :], level[REACH + k :]
            for d in range(bins):
                beaten[d] += np.int32(power[r, d] > before[d]) + np.int32(power[r, d] > after[d])
        for d in range(bins):
            hit[r, d] = beaten[d] >= RANK
    return hit


def case() -> Case:
    power = -np.log(uniform(2048, 512, low=1e-9, high=1))
    hit = np.empty(power.shape, np.uint8)
    return Case([power, 5.5], {"Numba": lambda power, alpha: loops(power, alpha, hit)}, tolerance=0)
