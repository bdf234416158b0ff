import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(p: Array, rgb: Array) -> Array:
    for y in prange(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            centre = np.int32(p[y + 2, x + 2])
            near_h = np.int32(p[y + 2, x + 1]) + p[y + 2, x + 3]
            near_v = np.int32(p[y + 1, x + 2]) + p[y + 3, x + 2]
            far_h = np.int32(p[y + 2, x]) + p[y + 2, x + 4]
            far_v = np.int32(p[y, x + 2]) + p[y + 4, x + 2]
            corners = np.int32(p[y + 1, x + 1]) + p[y + 1, x + 3] + p[y + 3, x + 1] + p[y + 3, x + 3]
            if y % 2 == x % 2:
                g = 8 * centre + 4 * (near_h + near_v) - 2 * (far_h + far_v)
                r = 16 * centre
                b = 12 * centre + 4 * corners - 3 * (far_h + far_v)
            else:
                g = 16 * centre
                r = 10 * centre + 8 * near_h - 2 * (corners + far_h) + far_v
                b = 10 * centre + 8 * near_v - 2 * (corners + far_v) + far_h
            if y % 2 == 1:
                r, b = b, r
            rgb[y, x, 0] = min(max((r + 8) >> 4, 0), 4095)
            rgb[y, x, 1] = min(max((g + 8) >> 4, 0), 4095)
            rgb[y, x, 2] = min(max((b + 8) >> 4, 0), 4095)
    return rgb


def case() -> Case:
    height, width = 1080, 1920
    padded = np.empty((height + 4, width + 4), np.uint16)
    rgb = np.empty((height, width, 3), np.uint16)

    def with_numba(raw: Array) -> Array:
        cv2.copyMakeBorder(raw, 2, 2, 2, 2, cv2.BORDER_REFLECT_101, dst=padded)
        return loops(padded, rgb)

    return Case([uniform(height, width, dtype=np.uint16, low=0, high=4096)], {"Numba": with_numba}, tolerance=0)
