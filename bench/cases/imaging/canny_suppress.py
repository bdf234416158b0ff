import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

TAN_22 = 13573


@parallel_jit
def loops(gx: Array, gy: Array, low: int, high: int, strength: Array, marks: Array) -> Array:
    height, width = gx.shape
    for y in prange(height):
        for x in range(width):
            strength[y, x] = abs(np.int32(gx[y, x])) + abs(np.int32(gy[y, x]))
    for y in prange(height - 2):
        above, row, below, dx, dy = strength[y], strength[y + 1], strength[y + 2], gx[y + 1], gy[y + 1]
        for x in range(width - 2):
            m, across, down = row[x + 1], abs(np.int32(dx[x + 1])), abs(np.int32(dy[x + 1]))
            # All four tests come first, so that the choice needs no branch.
            level = (m > row[x]) & (m >= row[x + 2])
            upright = (m > above[x + 1]) & (m >= below[x + 1])
            falling = (m > above[x]) & (m > below[x + 2])
            rising = (m > above[x + 2]) & (m > below[x])
            ridge = falling if (dx[x + 1] < 0) == (dy[x + 1] < 0) else rising
            ridge = upright if across << 15 < down * TAN_22 else ridge
            ridge = level if down << 15 < across * TAN_22 else ridge
            marks[y, x] = (ridge & (m > low)) * (1 + (m > high))
    return marks


def case() -> Case:
    image = cv2.GaussianBlur(uniform(1080, 1920, dtype=np.uint8, low=0, high=256), (0, 0), 2)
    gx, gy = cv2.spatialGradient(image)
    strength, marks = np.empty(image.shape, np.int32), np.empty((1078, 1918), np.uint8)
    peers = {"Numba": lambda gx, gy, low, high: loops(gx, gy, low, high, strength, marks)}
    return Case([gx, gy, 40, 80], peers, tolerance=0)
