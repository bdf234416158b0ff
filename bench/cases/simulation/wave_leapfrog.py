import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@parallel_jit
def step(old: Array, u: Array, c2: Array) -> None:
    for y in prange(u.shape[0] - 2):
        above, row, below, target, c = u[y], u[y + 1], u[y + 2], old[y + 1], c2[y + 1]
        for x in range(u.shape[1] - 2):
            curve = above[x + 1] + below[x + 1] + row[x] + row[x + 2] - np.float32(4) * row[x + 1]
            target[x + 1] = np.float32(2) * row[x + 1] - target[x + 1] + c[x + 1] * curve


@jit
def loops(old: Array, u: Array, c2: Array) -> tuple[Array, Array]:
    for _ in range(10):
        step(old, u, c2)
        step(u, old, c2)
    return old, u


def case() -> Case:
    u = uniform(600, 900)
    return Case([u.copy(), u, uniform(600, 900, low=0.1, high=0.4, seed=1)], {"Numba": loops})
