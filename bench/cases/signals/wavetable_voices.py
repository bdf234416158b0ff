import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BLOCK = 2048


@parallel_jit
def with_numba(
    tables: Array, shape: Array, phase: Array, step: Array, gain: Array, ramp: Array, pan: Array, length: int
) -> Array:
    mix = np.empty((length, 2), np.float32)
    # A block of the mix and one voice's table stay in the first cache together.
    for block in numba.prange((length + BLOCK - 1) // BLOCK):
        first = int(np.int64(block)) * BLOCK
        count = min(BLOCK, length - first)
        left, right = np.zeros(count, np.float32), np.zeros(count, np.float32)
        wave = np.empty(count, np.float32)
        for v in range(shape.size):
            table, stride = tables[shape[v]], step[v]
            angle = np.uint32(phase[v] + stride * np.uint32(first))
            for n in range(count):
                cell = np.uint32(angle >> 21)
                part = np.float32(np.int32(angle & 2097151)) * np.float32(1 / 2097152)
                wave[n] = table[cell] + part * (table[np.uint32(cell + 1)] - table[cell])
                angle = np.uint32(angle + stride)
            level, slope, to_left, to_right = gain[v], ramp[v], pan[v, 0], pan[v, 1]
            for n in range(count):
                value = wave[n] * (level + slope * np.float32(np.int32(first + n)))
                left[n] += value * to_left
                right[n] += value * to_right
        for n in range(count):
            mix[first + n, 0], mix[first + n, 1] = left[n], right[n]
    return mix


def case() -> Case:
    voices, length = 128, 24000
    harmonics = np.arange(1, 25)
    tables = (uniform(16, 24) / harmonics) @ np.sin(2 * np.pi * np.outer(harmonics, np.arange(2049)) / 2048)
    shape = uniform(voices, dtype=np.int32, low=0, high=16)
    phase = uniform(voices, dtype=np.uint32, low=0, high=2**32, seed=1)
    step = uniform(voices, dtype=np.uint32, low=2**22, high=2**27, seed=2)
    gain, ramp = uniform(voices, low=0.5, high=1, seed=3), uniform(voices, seed=4) / (2 * length)
    arguments = [tables.astype(np.float32), shape, phase, step, gain, ramp, uniform(voices, 2, low=0, high=1)]
    return Case([*arguments, length], {"numba": with_numba})
