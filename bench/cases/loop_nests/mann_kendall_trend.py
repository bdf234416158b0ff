import math

import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(maps: Array, tau: Array, p: Array) -> tuple[Array, Array]:
    n, height, width = maps.shape
    pairs = np.float32(n * (n - 1) / 2)
    scale = np.float32(1 / math.sqrt(n * (n - 1) * (2 * n + 5) / 9))
    for y in prange(height):
        score = np.zeros(width, np.int32)
        for i in range(n):
            for j in range(i + 1, n):
                for x in range(width):
                    d = maps[j, y, x] - maps[i, y, x]
                    score[x] += np.int32(d > 0) - np.int32(d < 0)
        for x in range(width):
            tau[y, x] = np.float32(score[x]) / pairs
            p[y, x] = 1 - math.erf(np.float32(max(abs(score[x]) - 1, 0)) * scale)
    return tau, p


def case() -> Case:
    years, height, width = 40, 180, 360
    trend = np.arange(years, dtype=np.float32)[:, None, None] * uniform(height, width) / 50
    maps = trend + uniform(years, height, width)
    tau, p = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    return Case([maps], {"Numba": lambda maps: loops(maps, tau, p)})
