import functools

import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@functools.cache
def byte_tables(ratio: int) -> Array:
    """The filter is four boxcars in a row, so each byte adds a value that depends only on its bits and its age."""
    box = np.ones(8 * ratio, np.int64)
    response = np.convolve(np.convolve(box, box), np.convolve(box, box))
    signs = 2 * ((np.arange(256) >> np.arange(8)[:, None]) & 1) - 1
    return np.asarray(np.pad(response, (0, 3)).reshape(-1, 8) @ signs, np.int32)


@parallel_jit
def look_up(stream: Array, tables: Array, ratio: int, shift: int) -> Array:
    samples, channels = len(stream) // ratio, stream.shape[1]
    pcm = np.empty((samples, channels), np.int16)
    for n in numba.prange(samples):
        newest = (int(np.int64(n)) + 1) * ratio - 1
        for c in range(channels):
            value = 0
            for age in range(min(len(tables), newest + 1)):
                value += tables[age, stream[np.uint64(newest - age), c]]
            pcm[n, c] = min(max(value >> shift, -32768), 32767)
    return pcm


def with_numba(pdm: Array, shift: int) -> Array:
    _, ratio, channels = pdm.shape
    return look_up(pdm.reshape(-1, channels), byte_tables(ratio), ratio, shift)


def case() -> Case:
    # Half a second from 16 microphones at 3.072 MHz, brought down to 48 kHz.
    return Case([uniform(24000, 8, 16, dtype=np.uint8, low=0, high=256), 9], {"numba": with_numba}, tolerance=0)
