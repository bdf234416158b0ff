import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(src: Array, dst: Array) -> Array:
    height, width = src.shape
    parts = np.zeros((2, 256), np.int32)
    for part in prange(2):
        mine = parts[part]
        for y in range(part * height // 2, (part + 1) * height // 2):
            row = src[y]
            for x in range(width):
                mine[row[x]] += 1
    darkest, total = 0, 0
    table = np.empty(256, np.uint8)
    for v in range(256):
        total += parts[0, v] + parts[1, v]
        darkest = darkest if darkest else total
        table[v] = round((total - darkest) * 255 / max(src.size - darkest, 1))
    for y in prange(height):
        for x in range(width):
            dst[y, x] = table[src[y, x]]
    return dst


def case() -> Case:
    dst = np.empty((1500, 2000), np.uint8)
    image = (40 + 160 * uniform(1500, 2000, low=0) ** 2).astype(np.uint8)
    peers = {"OpenCV": lambda src: cv2.equalizeHist(src, dst=dst), "Numba": lambda src: loops(src, dst)}
    return Case([image], peers, tolerance=1)
