import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(field: Array, pos: Array, dt: float, vel: Array) -> Array:
    step = np.float32(dt)
    for p in prange(len(pos)):
        i, j = np.uint32(pos[p, 1]), np.uint32(pos[p, 0])
        below, right = np.uint32(i + 1), np.uint32(j + 1)
        fy, fx = pos[p, 1] - np.float32(i), pos[p, 0] - np.float32(j)
        for d in range(2):
            upper = field[d, i, j] + fx * (field[d, i, right] - field[d, i, j])
            lower = field[d, below, j] + fx * (field[d, below, right] - field[d, below, j])
            vel[p, d] += step * (upper + fy * (lower - upper))
    return vel


def case() -> Case:
    n = 600_000
    return Case(
        [uniform(2, 201, 201), uniform(n, 2, low=0, high=199.99), 0.125, uniform(n, 2, seed=1)], {"Numba": loops}
    )
