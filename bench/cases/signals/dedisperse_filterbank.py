import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

DISPERSION = 4148.808
GROUP = 256


@parallel_jit
def with_numba(sweep: int, power: Array, flagged: Array, mhz: Array, dm: Array, interval: float) -> Array:
    channels, length = power.shape[0], power.shape[1] - sweep
    series = np.zeros((len(dm), length), np.uint32)
    for d in numba.prange(len(dm)):
        # The sum of 256 bytes fits in 16 bits, which doubles the lanes.
        partial = np.zeros(length, np.uint16)
        for first in range(0, channels, GROUP):
            for c in range(first, min(first + GROUP, channels)):
                if flagged[c]:
                    continue
                lag = DISPERSION * (1 / mhz[c] ** 2 - 1 / mhz[0] ** 2) / interval
                delay = min(max(int(np.rint(dm[d] * lag)), 0), sweep)
                row = power[c, delay : delay + length]
                for t in range(length):
                    partial[t] += row[t]
            for t in range(length):
                series[d, t] += partial[t]
                partial[t] = 0
    return series


def case() -> Case:
    channels, samples, trials, sweep = 336, 8192, 96, 1000
    arguments: list[Array | float] = [
        sweep,
        uniform(channels, samples, dtype=np.uint8, low=0, high=256),
        uniform(channels, low=0) < 0.08,
        1465.0 - np.arange(channels),
        np.linspace(0, 190, trials),
        256e-6,
    ]
    return Case(arguments, {"numba": with_numba}, tolerance=0)
