import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(mu: float, w: Array, desired: Array, x: Array, error: Array) -> None:
    for c in prange(w.shape[0]):
        weights = w[c]
        for n in range(desired.shape[1]):
            window = x[c, n:]
            total = np.float32(0)
            for k in range(len(weights)):
                total += weights[k] * window[k]
            error[c, n] = desired[c, n] - total
            step = np.float32(mu) * error[c, n]
            for k in range(len(weights)):
                weights[k] += step * window[k]


def case() -> Case:
    channels, samples, taps = 4, 32000, 128
    error = np.empty((channels, samples), np.float32)

    def numba_loops(mu: float, w: Array, desired: Array, x: Array) -> tuple[Array, Array]:
        loops(mu, w, desired, x, error)
        return w, error

    arguments: list[Array | float] = [
        0.005,
        uniform(channels, taps),
        uniform(channels, samples),
        uniform(channels, samples + taps - 1),
    ]
    return Case(arguments, {"Numba": numba_loops})
