import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def solve_columns(plane: Array, pivot: Array, h: float) -> None:
    n = pivot.size
    for i in range(1, n - 1):
        for x in range(1, n - 1):
            plane[i, x] = (plane[i, x] + h * plane[i - 1, x]) * pivot[i]
    for i in range(n - 2, 0, -1):
        for x in range(1, n - 1):
            plane[i, x] += h * pivot[i] * plane[i + 1, x]


@parallel_jit
def loops(r: float, u: Array, d: Array) -> Array:
    n, h = u.shape[0], r / 2
    pivot = np.zeros(n)
    for i in range(1, n - 1):
        pivot[i] = 1 / (1 + r - h * h * pivot[i - 1])
    for z in prange(1, n - 1):
        below, here, above, plane = u[z - 1], u[z], u[z + 1], d[z]
        for y in range(1, n - 1):
            for x in range(1, n - 1):
                ring = here[y - 1, x] + here[y + 1, x] + here[y, x - 1] + here[y, x + 1]
                plane[y, x] = r * (below[y, x] + above[y, x] + ring - 6 * here[y, x])
        solve_columns(plane.T, pivot, h)
        solve_columns(plane, pivot, h)
    for y in prange(1, n - 1):
        for z in range(1, n - 1):
            for x in range(1, n - 1):
                d[z, y, x] = (d[z, y, x] + h * d[z - 1, y, x]) * pivot[z]
        for z in range(n - 2, 0, -1):
            for x in range(1, n - 1):
                d[z, y, x] += h * pivot[z] * d[z + 1, y, x]
                u[z, y, x] += d[z, y, x]
    return u


def case() -> Case:
    n = 98
    d = np.zeros((n, n, n))
    peers = {"Numba": lambda r, u: loops(r, u, d)}
    return Case([0.8, uniform(n, n, n, dtype=np.float64, low=0, high=100)], peers, tolerance=1e-10)
