import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

BLOCK = 512


@parallel_jit
def loops(c: Array, x: Array, y: Array) -> Array:
    # The points of a block are innermost, so that the recurrence vectorizes.
    for block in prange((x.size + BLOCK - 1) // BLOCK):
        xs, ys = x[block * BLOCK : (block + 1) * BLOCK], y[block * BLOCK : (block + 1) * BLOCK]
        b1, b2 = np.zeros(xs.size), np.zeros(xs.size)
        for k in range(c.size - 1, 0, -1):
            for i in range(xs.size):
                b1[i], b2[i] = c[k] + 2 * xs[i] * b1[i] - b2[i], b1[i]
        for i in range(xs.size):
            ys[i] = c[0] + xs[i] * b1[i] - b2[i]
    return y


def case() -> Case:
    c, x = uniform(64, dtype=np.float64) * 0.9 ** np.arange(64), uniform(200_000, dtype=np.float64)
    y = np.empty_like(x)
    peers = {"NumPy": lambda c, x: np.polynomial.chebyshev.chebval(x, c), "Numba": lambda c, x: loops(c, x, y)}
    return Case([c, x], peers, tolerance=1e-10)
