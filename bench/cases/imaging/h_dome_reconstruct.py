import cv2
import numpy as np

from cases import Array, Case, jit, uniform


@jit
def take_from(row: Array, neighbour: Array) -> None:
    # The other row is final, so this part of a scan vectorizes.
    for x in range(row.size):
        row[x] = max(row[x], neighbour[x], neighbour[x + 1], neighbour[x + 2])


@jit
def with_numba(a: Array, h: int, passes: int) -> Array:
    height, width = a.shape
    marker = np.zeros((height + 2, width + 2), np.uint8)
    for y in range(height):
        for x in range(width):
            marker[y + 1, x + 1] = max(a[y, x], np.uint8(h)) - np.uint8(h)
    for _ in range(passes):
        for y in range(height):
            row, limit, last = marker[y + 1, 1 : width + 1], a[y], np.uint8(0)
            take_from(row, marker[y])
            for x in range(width):
                last = min(max(last, row[x]), limit[x])
                row[x] = last
        for y in range(height - 1, -1, -1):
            row, limit, last = marker[y + 1, 1 : width + 1], a[y], np.uint8(0)
            take_from(row, marker[y + 2])
            for x in range(width):
                at = np.uint64(width - 1 - x)  # unsigned, so that it is not tested for wrapping
                last = min(max(last, row[at]), limit[at])
                row[at] = last
    domes = np.empty_like(a)
    for y in range(height):
        for x in range(width):
            domes[y, x] = a[y, x] - marker[y + 1, x + 1]
    return domes


def case() -> Case:
    spots = cv2.resize(uniform(96, 128, low=20, high=230), (1024, 768))
    image = (spots + uniform(768, 1024, low=-5, high=5)).astype(np.uint8)
    return Case([image, 30, 3], {"numba": with_numba}, tolerance=0)
