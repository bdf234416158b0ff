import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(pcm: Array) -> tuple[Array, Array, Array]:
    blocks, length = pcm.shape
    order, rice, bits = np.empty(blocks, np.int32), np.empty(blocks, np.int32), np.empty(blocks, np.int64)
    for b in numba.prange(blocks):
        # Each order's residual is the difference of the one before; row p starts at sample p.
        rows = np.empty((5, length), np.int32)
        for n in range(length):
            rows[0, n] = pcm[b, n]
        best, least = 0, 2**62
        for p in range(5):
            if p > 0:
                lower, higher = rows[p - 1], rows[p]
                for n in range(length - p):
                    higher[n] = lower[n + 1] - lower[n]
            residual, total = rows[p, 4 - p :], 0
            for n in range(length - 4):
                total += abs(residual[n])
            if total < least:
                best, least = p, total
        folded = rows[best, 4 - best :]
        for n in range(length - 4):
            folded[n] = (folded[n] << 1) ^ (folded[n] >> 31)
        parameter, least = 0, 2**62
        for k in range(15):
            total = (1 + k) * (length - 4)
            for n in range(length - 4):
                total += folded[n] >> k
            if total >= least:
                break  # the cost is convex in k
            parameter, least = k, total
        order[b], rice[b], bits[b] = best, parameter, least
    return order, rice, bits


def case() -> Case:
    blocks, length = 640, 4096
    # Tones of many pitches over noise of many levels call for different orders.
    tones = 12000 * np.sin(uniform(blocks, 1, low=0.05, high=1.1) ** 3 * np.arange(length))
    noise = uniform(blocks, length) * 2 ** uniform(blocks, 1, low=0, high=11, seed=1)
    return Case([(tones + noise).astype(np.int16)], {"numba": with_numba}, tolerance=0)
