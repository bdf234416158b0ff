import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, dy: Array, dx: Array) -> Array:
    zero = np.float32(0)
    for n in prange(dy.shape[0]):
        for p in range(dy.shape[1]):
            for q in range(dy.shape[2]):
                i, j = 2 * p, 2 * q
                for c in range(dy.shape[3]):
                    a, b, d, e = x[n, i, j, c], x[n, i, j + 1, c], x[n, i + 1, j, c], x[n, i + 1, j + 1, c]
                    upper, lower = max(a, b), max(d, e)
                    grad = dy[n, p, q, c]
                    grad = grad if max(upper, lower) > 0 else zero
                    above = grad if upper >= lower else zero
                    below = zero if upper >= lower else grad
                    dx[n, i, j, c] = above if a >= b else zero
                    dx[n, i, j + 1, c] = zero if a >= b else above
                    dx[n, i + 1, j, c] = below if d >= e else zero
                    dx[n, i + 1, j + 1, c] = zero if d >= e else below
    return dx


def case() -> Case:
    x = uniform(4, 56, 56, 256)
    dx = np.empty_like(x)
    return Case([x, uniform(4, 28, 28, 256, seed=1)], {"Numba": lambda x, dy: loops(x, dy, dx)}, tolerance=0)
