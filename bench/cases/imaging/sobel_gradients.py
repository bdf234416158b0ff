import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(src: Array, gx: Array, gy: Array) -> tuple[Array, Array]:
    height, width = src.shape
    for row in prange(height):
        y = int(np.int64(row))
        a, b, c = src[max(y - 1, 0)], src[y], src[min(y + 1, height - 1)]
        dx, dy = gx[y], gy[y]
        for x in range(width - 2):
            dx[x + 1] = np.int16(a[x + 2] - a[x]) + 2 * np.int16(b[x + 2] - b[x]) + np.int16(c[x + 2] - c[x])
        for x in range(width - 2):
            dy[x + 1] = np.int16(c[x] - a[x]) + 2 * np.int16(c[x + 1] - a[x + 1]) + np.int16(c[x + 2] - a[x + 2])
        for x in (0, width - 1):
            lo, hi = max(x - 1, 0), min(x + 1, width - 1)
            dx[x] = np.int16(a[hi] - a[lo]) + 2 * np.int16(b[hi] - b[lo]) + np.int16(c[hi] - c[lo])
            dy[x] = np.int16(c[lo] - a[lo]) + 2 * np.int16(c[x] - a[x]) + np.int16(c[hi] - a[hi])
    return gx, gy


def case() -> Case:
    gx, gy = np.empty((1500, 2000), np.int16), np.empty((1500, 2000), np.int16)
    peers = {
        "OpenCV": lambda src: cv2.spatialGradient(src, dx=gx, dy=gy, borderType=cv2.BORDER_REPLICATE),
        "Numba": lambda src: loops(src, gx, gy),
    }
    return Case([uniform(1500, 2000, dtype=np.uint8, low=0, high=256)], peers, tolerance=0)
