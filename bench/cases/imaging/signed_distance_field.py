import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


def with_opencv(mask: Array, reach: int) -> Array:
    inside = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    outside = cv2.distanceTransform(cv2.bitwise_not(mask), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    for distance in (inside, outside):
        np.minimum(distance, reach, out=distance)
    return np.asarray(cv2.addWeighted(inside, 127 / reach, outside, -127 / reach, 128, dtype=cv2.CV_8U))


@parallel_jit
def with_numba(mask: Array, reach: int) -> Array:
    height, width = mask.shape
    gap = np.empty((2, height, width), np.uint8)
    cap = np.uint8(reach)
    for k in numba.prange(2):
        plane, wanted = gap[k], k == 1
        last = np.full(width, cap, np.uint8)
        for y in range(height):
            here, row = plane[y], mask[y]
            for x in range(width):
                grown = min(np.uint8(last[x] + 1), cap)
                here[x] = np.uint8(0) if (row[x] != 0) == wanted else grown
            last = here
        for y in range(height - 2, -1, -1):
            here, last = plane[y], plane[y + 1]
            for x in range(width):
                here[x] = min(here[x], np.uint8(last[x] + 1))
    out = np.empty((height, width), np.uint8)
    step = np.float32(127 / reach)
    for y in numba.prange(height):
        square = np.full(width + 2 * reach, reach * reach, np.int16)
        best = np.full((2, width), reach * reach, np.int16)
        for side in range(2):
            middle, nearest = square[reach:], best[side]
            for x in range(width):
                middle[x] = np.int16(gap[side, y, x]) * np.int16(gap[side, y, x])
            for d in range(-reach, reach + 1):
                shifted = square[reach + d :]
                for x in range(width):
                    nearest[x] = min(nearest[x], np.int16(shifted[x] + d * d))
        for x in range(width):
            signed = np.sqrt(np.float32(best[0, x])) - np.sqrt(np.float32(best[1, x]))
            out[y, x] = np.uint8(np.float32(128.5) + signed * step)
    return out


def case() -> Case:
    blobs = cv2.resize(uniform(24, 24), (1024, 1024), interpolation=cv2.INTER_CUBIC)
    mask = np.where(blobs > 0.1, 255, 0).astype(np.uint8)
    return Case([mask, 16], {"opencv": with_opencv, "numba": with_numba}, tolerance=1)
