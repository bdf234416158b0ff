import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

DB_PER_NEPER, FLOOR = np.float32(8.68588964), np.float32(1e-6)


@parallel_jit
def loops(x: Array, threshold: float, ratio: float, attack: float, release: float, y: Array) -> Array:
    knee, slope = np.float32(threshold), np.float32(1 - 1 / ratio)
    up, down = np.float32(attack), np.float32(release)
    for c in prange(x.shape[0]):
        reduction = np.float32(0)
        for n in range(x.shape[1]):
            wanted = max(DB_PER_NEPER * np.log(abs(x[c, n]) + FLOOR) - knee, np.float32(0)) * slope
            reduction += (up if wanted > reduction else down) * (wanted - reduction)
            y[c, n] = x[c, n] * np.exp(-reduction / DB_PER_NEPER)
    return y


@parallel_jit
def smooth(level: Array, threshold: float, ratio: float, attack: float, release: float) -> None:
    knee, slope = np.float32(threshold), np.float32(1 - 1 / ratio)
    up, down = np.float32(attack), np.float32(release)
    for c in prange(level.shape[0]):
        reduction = np.float32(0)
        for n in range(level.shape[1]):
            wanted = max(DB_PER_NEPER * level[c, n] - knee, np.float32(0)) * slope
            reduction += (up if wanted > reduction else down) * (wanted - reduction)
            level[c, n] = -reduction / DB_PER_NEPER


def case() -> Case:
    x = uniform(16, 48000) * np.sin(np.arange(48000, dtype=np.float32) / 2000)
    y = np.empty_like(x)

    # NumPy's log and exp are vectorized and Numba's are not, so only the recurrence goes to Numba.
    def staged(x: Array, threshold: float, ratio: float, attack: float, release: float) -> Array:
        np.log(np.add(np.abs(x, out=y), FLOOR, out=y), out=y)
        smooth(y, threshold, ratio, attack, release)
        np.multiply(x, np.exp(y, out=y), out=y)
        return y

    peers = {
        "Numba": lambda x, threshold, ratio, attack, release: loops(x, threshold, ratio, attack, release, y),
        "NumPy and Numba": staged,
    }
    return Case([x, -20.0, 4.0, 0.02, 0.001], peers)
