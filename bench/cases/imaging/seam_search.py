import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@parallel_jit
def energy(image: Array, cost: Array) -> Array:
    height, width = image.shape
    for y in prange(height):
        above, row, below = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
        for x in range(width - 2):
            across = abs(np.int32(row[x + 2]) - np.int32(row[x]))
            cost[y, x + 1] = across + abs(np.int32(below[x + 1]) - np.int32(above[x + 1]))
        for end, inner in ((0, 1), (-1, -2)):
            across = abs(np.int32(row[inner]) - np.int32(row[end]))
            cost[y, end] = across + abs(np.int32(below[end]) - np.int32(above[end]))
    return cost


@jit
def search(cost: Array, seam: Array) -> Array:
    height, width = cost.shape
    for y in range(1, height):
        above, row = cost[y - 1], cost[y]
        row[0] += min(above[0], above[1])
        for x in range(width - 2):
            row[x + 1] += min(above[x], above[x + 1], above[x + 2])
        row[-1] += min(above[-2], above[-1])
    seam[-1] = np.argmin(cost[-1])
    for y in range(height - 2, -1, -1):
        first = max(seam[y + 1] - 1, 0)
        seam[y] = first + np.argmin(cost[y, first : seam[y + 1] + 2])
    return seam


def case() -> Case:
    image = uniform(1080, 1920, dtype=np.uint8, low=0, high=256)
    cost, seam = np.empty(image.shape, np.int32), np.empty(1080, np.int32)
    return Case([image], {"Numba": lambda image: search(energy(image, cost), seam)}, tolerance=0)
