import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

GUARD, STEPS, HALF_TURN, INVERSE_GAIN = 8, 14, 1 << 23, 4975
ARCTAN = np.rint(np.arctan(0.5 ** np.arange(STEPS)) / np.pi * HALF_TURN).astype(np.int32)
BLOCK = 1024


@parallel_jit
def with_numba(iq: Array) -> tuple[Array, Array]:
    count = len(iq)
    flat = iq.reshape(2 * count)
    magnitude, phase = np.empty(count, np.uint16), np.empty(count, np.int16)
    for block in numba.prange((count + BLOCK - 1) // BLOCK):
        start, stop = block * BLOCK, min((block + 1) * BLOCK, count)
        source, size = flat[2 * start : 2 * stop], stop - start
        x, y, angle = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
        for n in range(size):
            i, q = np.int32(source[2 * n]) << GUARD, np.int32(source[2 * n + 1]) << GUARD
            x[n], y[n], angle[n] = abs(i), (-q if i < 0 else q), (HALF_TURN if i < 0 else 0)
        # Each rotation sweeps a block in cache, so that the samples fill the lanes.
        for k in range(STEPS):
            turn = ARCTAN[k]
            for n in range(size):
                dx, dy, above = np.int32(y[n] >> k), np.int32(x[n] >> k), y[n] >= 0
                x[n] += np.int32(dx if above else -dx)
                y[n] -= np.int32(dy if above else -dy)
                angle[n] += np.int32(turn if above else -turn)
        lengths, angles = magnitude[start:stop], phase[start:stop]
        for n in range(size):
            lengths[n] = ((x[n] >> GUARD) * INVERSE_GAIN + 4096) >> 13
            angles[n] = (angle[n] + 128) >> GUARD
    return magnitude, phase


def case() -> Case:
    return Case([uniform(1_000_000, 2, dtype=np.int16, low=-32768, high=32768)], {"numba": with_numba}, tolerance=0)
