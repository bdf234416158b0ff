import cv2
import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

STEPS = 10
QUARTER = np.float32(0.25)


@jit
def neighbour_mean(f: Array, y: int, mean: Array) -> None:
    above, row, below = f[max(y - 1, 0)], f[y], f[min(y + 1, len(f) - 1)]
    mean[0] = QUARTER * (above[0] + below[0] + row[0] + row[1])
    for x in range(len(row) - 2):
        mean[x + 1] = QUARTER * (above[x + 1] + below[x + 1] + row[x] + row[x + 2])
    mean[-1] = QUARTER * (above[-1] + below[-1] + row[-2] + row[-1])


@parallel_jit
def loops(first: Array, second: Array, alpha: np.float32, work: Array) -> tuple[Array, Array]:
    height, width = first.shape
    ix, iy, it, u, v, next_u, next_v = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for y in prange(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            ix[y, x] = QUARTER * (first[y, right] + second[y, right] - first[y, left] - second[y, left])
        for x in range(width):
            iy[y, x] = QUARTER * (first[down, x] + second[down, x] - first[up, x] - second[up, x])
            it[y, x] = second[y, x] - first[y, x]
        u[y] = 0
        v[y] = 0
    for _ in range(STEPS):
        for y in prange(height):
            new_u, new_v = next_u[y], next_v[y]
            neighbour_mean(u, y, new_u)
            neighbour_mean(v, y, new_v)
            for x in range(width):
                gx, gy = ix[y, x], iy[y, x]
                residual = (gx * new_u[x] + gy * new_v[x] + it[y, x]) / (alpha * alpha + gx * gx + gy * gy)
                new_u[x] -= gx * residual
                new_v[x] -= gy * residual
        u, next_u = next_u, u
        v, next_v = next_v, v
    return u, v


def case() -> Case:
    first = cv2.resize(uniform(60, 80, low=0, high=255), (640, 480))
    second = np.roll(first, 1, axis=1) + uniform(480, 640)
    work = np.empty((7, 480, 640), np.float32)
    peers = {"Numba": lambda first, second, alpha: loops(first, second, np.float32(alpha), work)}
    return Case([first, second, 15.0], peers)
