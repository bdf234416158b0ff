import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def slide(padded: Array, radius: int, rank: int) -> Array:
    side = 2 * radius + 1
    height, width = padded.shape[0] - side + 1, padded.shape[1] - side + 1
    out = np.empty((height, width), np.uint8)
    for y in numba.prange(height):
        counts = np.zeros(256, np.int32)
        rows = padded[y : y + side]
        for dy in range(side):
            for dx in range(side - 1):
                counts[rows[dy, dx]] += 1
        # The answer moves little from one pixel to the next, so walk from the last one.
        level, below = 0, 0
        for x in range(width):
            for dy in range(side):
                value = rows[dy, x + side - 1]
                counts[value] += 1
                below += value < level
            while below > rank:
                level -= 1
                below -= counts[level]
            while below + counts[level] <= rank:
                below += counts[level]
                level += 1
            out[y, x] = level
            for dy in range(side):
                value = rows[dy, x]
                counts[value] -= 1
                below -= value < level
    return out


def with_numba(a: Array, radius: int, rank: int) -> Array:
    return slide(cv2.copyMakeBorder(a, radius, radius, radius, radius, cv2.BORDER_REPLICATE), radius, rank)


def case() -> Case:
    scene = cv2.resize(uniform(24, 32, low=20, high=235), (640, 480))
    image = (scene + uniform(480, 640, low=-20, high=20)).astype(np.uint8)
    return Case([image, 7, 45], {"numba": with_numba}, tolerance=0)  # the 20th percentile of 15 x 15
