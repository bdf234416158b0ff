import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

DISPARITIES = 32
BLOCK = 7


@parallel_jit
def loops(left: Array, right: Array, disparity: Array) -> Array:
    height, width = disparity.shape
    span = width + BLOCK - 1
    for y in prange(height):
        column = np.empty(span, np.int16)
        best = np.full(width, 32767, np.int16)
        row = disparity[y]
        for d in range(DISPARITIES):
            column[:] = 0
            for k in range(BLOCK):
                a = left[y + k, DISPARITIES - 1 :]
                b = right[y + k, DISPARITIES - 1 - d :]
                for x in range(span):
                    column[x] += max(a[x], b[x]) - min(a[x], b[x])
            for x in range(width):
                total = 0
                for k in range(BLOCK):
                    total += column[x + k]
                cost = np.int16(total)
                row[x] = d if cost < best[x] else row[x]
                best[x] = min(cost, best[x])
    return disparity


def case() -> Case:
    left = uniform(480, 640, dtype=np.uint8, low=0, high=240)
    right = np.stack([np.roll(row, -(y // 15)) for y, row in enumerate(left)])
    right += uniform(480, 640, dtype=np.uint8, low=0, high=16, seed=1)
    disparity = np.empty((480 - BLOCK + 1, 640 - BLOCK - DISPARITIES + 2), np.uint8)
    # OpenCV's StereoBM filters its inputs and interpolates its result, so it computes something else.
    return Case([left, right], {"Numba": lambda left, right: loops(left, right, disparity)}, tolerance=0)
