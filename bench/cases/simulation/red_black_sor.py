import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(u: Array, rhs: Array, omega: float) -> Array:
    h, w = u.shape
    for half in range(8):
        for i in prange(h - 2):
            skip = (np.int64(i) + half) % 2
            above, row, below, source = u[i, skip:], u[i + 1, skip:], u[i + 2, skip:], rhs[i + 1, skip:]
            for k in range((w - 1 - skip) // 2):
                j = 2 * k + 1
                mean = 0.25 * (above[j] + below[j] + row[2 * k] + row[j + 1] - source[j])
                row[j] += omega * (mean - row[j])
    return u


def case() -> Case:
    u, rhs = (uniform(769, 769, dtype=np.float64, seed=seed) for seed in (0, 1))
    return Case([u, rhs, 1.5], {"Numba": loops}, 1e-10)
