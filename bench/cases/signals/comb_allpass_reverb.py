import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

F = np.float32


@parallel_jit
def with_numba(x: Array, combs: Array, allpasses: Array, feedback: float, damping: float, wet: float) -> Array:
    tracks, length = x.shape
    count = combs.shape[1]
    y = np.empty_like(x)
    gain, hold, take = F(feedback), F(damping), F(1 - damping)
    for c in numba.prange(tracks):
        size = 1
        while size <= combs[c].max():
            size *= 2
        # The combs advance together in short rings, so that their recurrences overlap.
        rings, low, tail = np.zeros((size, count), np.float32), np.zeros(count, np.float32), y[c]
        for n in range(length):
            total, dry, now = F(0), x[c, n], np.uint64(n & (size - 1))
            for k in range(count):
                echo = rings[np.uint64((n - combs[c, k]) & (size - 1)), k]
                low[k] = take * echo + hold * low[k]
                rings[now, k] = dry + gain * low[k]
                total += echo
            tail[n] = total
        for delay in allpasses[c]:
            line = np.zeros(delay, np.float32)
            # Within one delay no sample depends on another.
            for first in range(0, length, delay):
                part = tail[first : first + delay]
                for n in range(part.size):
                    echo = line[n]
                    fed = part[n] + F(0.5) * echo
                    line[n], part[n] = fed, echo - F(0.5) * fed
        for n in range(length):
            tail[n] = F(1 - wet) * x[c, n] + F(wet / count) * tail[n]
    return y


def case() -> Case:
    combs = uniform(8, 8, dtype=np.int32, low=1100, high=1800)
    allpasses = uniform(8, 4, dtype=np.int32, low=220, high=600)
    return Case([uniform(8, 96000), combs, allpasses, 0.84, 0.2, 0.4], {"numba": with_numba})
