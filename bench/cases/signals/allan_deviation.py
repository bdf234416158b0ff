import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(phase: Array, factors: Array, interval: float) -> Array:
    clocks, length = phase.shape
    sigma = np.empty((clocks, factors.size))
    for c in numba.prange(clocks):
        for t in range(factors.size):
            m = factors[t]
            # Slices leave plain indices, which vectorize.
            early, middle, late = phase[c], phase[c, m:], phase[c, 2 * m :]
            power = 0.0
            for i in range(late.size):
                bend = late[i] - 2 * middle[i] + early[i]
                power += bend * bend
            sigma[c, t] = np.sqrt(power / (2 * (length - 2 * m))) / (m * interval)
    return sigma


def case() -> Case:
    phase = np.cumsum(uniform(8, 86400, dtype=np.float64), axis=1)  # a day of white frequency noise
    factors = np.unique(np.geomspace(1, 20000, 44).astype(np.int64))
    return Case([phase, factors, 1.0], {"numba": with_numba}, tolerance=1e-9)
