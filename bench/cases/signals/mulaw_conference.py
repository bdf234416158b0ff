import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BIAS = 132


@parallel_jit
def with_numba(heard: Array, gain: Array) -> Array:
    rooms, parties, length = heard.shape
    sent = np.empty_like(heard)
    for r in numba.prange(rooms):
        voice, room = np.empty((parties, length), np.int32), np.zeros(length, np.int32)
        for p in range(parties):
            weight = gain[r, p]
            for n in range(length):
                bits = 255 - np.int32(heard[r, p, n])
                level = np.int32(((((bits & 15) << 3) + BIAS) << (bits >> 4 & 7)) - BIAS)
                value = np.int32((-level if bits >= 128 else level) * weight) >> 12
                voice[p, n] = value
                room[n] += value
        for p in range(parties):
            for n in range(length):
                others = np.int32(room[n] - voice[p, n])
                biased = np.float32(np.int32(min(abs(others), np.int32(32635)) + BIAS))
                # A float's exponent and leading bits are the segment and the mantissa, with no search or table.
                packed = (biased.view(np.int32) >> 19) - (134 << 4)
                sent[r, p, n] = packed ^ (127 if others < 0 else 255)
    return sent


def case() -> Case:
    heard = uniform(2000, 8, 160, dtype=np.uint8, low=0, high=256)
    gain = uniform(2000, 8, dtype=np.int16, low=1000, high=6000)
    return Case([heard, gain], {"Numba": with_numba}, tolerance=0)
