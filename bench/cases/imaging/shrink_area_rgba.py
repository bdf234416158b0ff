import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(src: Array, dst: Array) -> Array:
    width = dst.shape[1]
    for y in prange(dst.shape[0]):
        a, b, c = src[3 * y].ravel(), src[3 * y + 1].ravel(), src[3 * y + 2].ravel()
        columns = np.empty(12 * width, np.uint16)
        for i in range(12 * width):
            columns[i] = a[i] + b[i] + c[i]
        means = np.empty(12 * width, np.uint8)
        for i in range(12 * width - 8):
            means[i] = np.uint16(columns[i] + columns[i + 4] + columns[i + 8] + np.uint16(4)) // np.uint16(9)
        pixels, row = means.view(np.uint32), dst[y].ravel().view(np.uint32)
        for x in range(width):
            row[x] = pixels[3 * x]
    return dst


def case() -> Case:
    dst = np.empty((480, 852, 4), np.uint8)
    peers = {
        "OpenCV": lambda src: cv2.resize(src, (852, 480), dst=dst, interpolation=cv2.INTER_AREA),
        "Numba": lambda src: loops(src, dst),
    }
    return Case([uniform(1440, 2556, 4, dtype=np.uint8, low=0, high=256)], peers, tolerance=0)
