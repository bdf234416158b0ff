import cv2
import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def gap(a: np.uint8, b: np.uint8) -> np.int16:
    return np.int16(max(a, b) - min(a, b))


@parallel_jit
def fill(padded: Array, before: Array, after: Array) -> Array:
    height, width = before.shape
    frame = np.empty((2 * height, width), np.uint8)
    for y in numba.prange(height):
        least, guess = np.full(width, 1000, np.int16), np.zeros(width, np.int16)
        # One direction at a time over the whole line, so that each loop vectorizes.
        for d in (0, -1, 1, -2, 2):
            up, down = padded[y, 2 + d :], padded[y + 1, 2 - d :]
            for x in range(width):
                mismatch = np.int16(gap(up[x], down[x]) + gap(up[x + 1], down[x + 1]) + gap(up[x + 2], down[x + 2]))
                mean = np.int16((up[x + 1] + down[x + 1] + 1) >> 1)
                guess[x] = mean if mismatch < least[x] else guess[x]
                least[x] = min(least[x], mismatch)
        kept, even, odd = padded[y, 3:], frame[2 * y], frame[2 * y + 1]
        for x in range(width):
            even[x] = kept[x]
        for x in range(width):
            still, motion = np.int16((before[y, x] + after[y, x] + 1) >> 1), gap(before[y, x], after[y, x])
            odd[x] = min(max(guess[x], np.int16(still - motion)), np.int16(still + motion))
    return frame


def with_numba(field: Array, before: Array, after: Array) -> Array:
    return fill(cv2.copyMakeBorder(field, 0, 1, 3, 3, cv2.BORDER_REPLICATE), before, after)


def case() -> Case:
    fields = [uniform(540, 1920, dtype=np.uint8, low=16, high=236, seed=seed) for seed in range(3)]
    return Case(fields, {"numba": with_numba}, tolerance=0)
