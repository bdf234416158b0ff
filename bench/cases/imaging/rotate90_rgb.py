import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(src: Array, dst: Array) -> Array:
    height, width = src.shape[:2]
    for band in prange((width + 31) // 32):
        for left in range(0, height, 32):
            for y in range(32 * band, min(32 * band + 32, width)):
                for x in range(left, min(left + 32, height)):
                    for c in range(3):
                        dst[np.uint64(y), np.uint64(x), c] = src[np.uint64(height - 1 - x), np.uint64(y), c]
    return dst


def case() -> Case:
    dst = np.empty((1920, 1080, 3), np.uint8)
    peers = {
        "OpenCV": lambda src: cv2.rotate(src, cv2.ROTATE_90_CLOCKWISE, dst=dst),
        "Numba": lambda src: loops(src, dst),
    }
    return Case([uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)], peers, tolerance=0)
