import cv2
import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(src: Array, table: Array) -> Array:
    table[0] = 0
    for y in range(src.shape[0]):
        row = np.int32(0)
        table[y + 1, 0] = 0
        for x in range(src.shape[1]):
            row += src[y, x]
            table[y + 1, x + 1] = table[y, x + 1] + row
    return table


def case() -> Case:
    table = np.empty((1501, 2001), np.int32)
    peers = {
        "OpenCV": lambda src: cv2.integral(src, sum=table, sdepth=cv2.CV_32S),
        "Numba": lambda src: loops(src, table),
    }
    return Case([uniform(1500, 2000, dtype=np.uint8, low=0, high=256)], peers, tolerance=0)
