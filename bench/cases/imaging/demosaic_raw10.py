import cv2
import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

BLACK = 64


@parallel_jit
def unpack(packed: Array, padded: Array) -> None:
    for y in prange(packed.shape[0]):
        row = padded[y + 1]
        for q in range(packed.shape[1]):
            low = packed[y, q, 4]
            for i in range(4):
                row[1 + 4 * q + i] = max(((packed[y, q, i] << 2) | ((low >> (2 * i)) & 3)) - BLACK, 0)
        row[0] = row[2]
        row[-1] = row[-3]
    padded[0] = padded[2]
    padded[-1] = padded[-3]


@jit
def interpolate_row(up: Array, mid: Array, down: Array, out: Array, odd: int) -> None:
    own, other = 2 * odd, 2 - 2 * odd
    for pair in range(out.shape[0] // 2):
        x = 2 * pair + odd
        out[x, own] = mid[x + 1]
        out[x, 1] = (mid[x] + mid[x + 2] + up[x + 1] + down[x + 1] + 2) >> 2
        out[x, other] = (up[x] + up[x + 2] + down[x] + down[x + 2] + 2) >> 2
        x = 2 * pair + 1 - odd
        out[x, own] = (mid[x] + mid[x + 2] + 1) >> 1
        out[x, 1] = mid[x + 1]
        out[x, other] = (up[x + 1] + down[x + 1] + 1) >> 1


@parallel_jit
def interpolate(padded: Array, rgb: Array) -> None:
    for pair in prange(rgb.shape[0] // 2):
        y = 2 * pair
        interpolate_row(padded[y], padded[y + 1], padded[y + 2], rgb[y], 0)
        interpolate_row(padded[y + 1], padded[y + 2], padded[y + 3], rgb[y + 1], 1)


def case() -> Case:
    height, width = 1080, 1920
    padded = np.empty((height + 2, width + 2), np.uint16)
    padded_rgb = np.empty((height + 2, width + 2, 3), np.uint16)
    rgb = np.empty((height, width, 3), np.uint16)

    def with_numba(packed: Array) -> Array:
        unpack(packed, padded)
        interpolate(padded, rgb)
        return rgb

    def with_opencv(packed: Array) -> Array:
        unpack(packed, padded)
        # The border of one pixel turns RGGB into BGGR.
        cv2.cvtColor(padded, cv2.COLOR_BayerBGGR2RGB, dst=padded_rgb)
        return padded_rgb[1:-1, 1:-1]

    packed = uniform(height, width // 4, 5, dtype=np.uint8, low=0, high=256)
    return Case([packed], {"Numba": with_numba, "OpenCV": with_opencv}, tolerance=0)
