import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(spin: Array, noise: Array, accept: Array) -> Array:
    n = len(spin)
    for colour in range(2):
        for r in prange(n):
            y = np.int64(r)
            above, row, below = spin[y - 1], spin[y], spin[(y + 1) % n]
            for x in range((y + colour) % 2, n, 2):
                around = above[x] + below[x] + row[x - 1] + row[x + 1 if x + 1 < n else 0]
                flip = noise[y, x] < accept[np.uint8((row[x] * around + 4) >> 1)]
                row[x] *= 1 - 2 * flip
    return spin


def case() -> Case:
    spin = 2 * uniform(1000, 1000, dtype=np.int8, low=0, high=2) - 1
    accept = np.minimum(1, np.exp(-2 * 0.44 * np.arange(-4, 5, 2))).astype(np.float32)
    return Case([spin, uniform(1000, 1000, low=0, seed=1), accept], {"Numba": loops}, 0, restores=True)
