import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

COEF = np.array([-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560], np.float32)


@parallel_jit
def loops(p: Array, old: Array, c2: Array, out: Array) -> Array:
    for plane in prange(out.shape[0]):
        z = np.int64(plane)
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                i, j, k = z + 4, y + 4, x + 4
                total = np.float32(3) * COEF[0] * p[i, j, k]
                for r in range(1, 5):
                    along = p[i, j, np.uint64(k - r)] + p[i, j, k + r]
                    total += COEF[r] * (p[i - r, j, k] + p[i + r, j, k] + p[i, j - r, k] + p[i, j + r, k] + along)
                out[z, y, x] = np.float32(2) * p[i, j, k] - old[z, y, x] + c2[z, y, x] * total
    return out


def case() -> Case:
    old, c2 = uniform(120, 150, 200), uniform(120, 150, 200, low=0.05, high=0.15, seed=1)
    out = np.empty_like(old)
    return Case([uniform(128, 158, 208), old, c2], {"Numba": lambda p, old, c2: loops(p, old, c2, out)})
