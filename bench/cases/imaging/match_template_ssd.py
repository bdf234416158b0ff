import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(image: Array, patch: Array, score: Array) -> Array:
    width = score.shape[1]
    for y in prange(score.shape[0]):
        totals = np.zeros(width, np.int32)
        for i in range(patch.shape[0]):
            for j in range(patch.shape[1]):
                row, value = image[y + i, j:], patch[i, j]
                for x in range(width):
                    d = np.int16(row[x] - value)
                    totals[x] += d * d
        for x in range(width):
            score[y, x] = totals[x]
    return score


def case() -> Case:
    score = np.empty((480 - 20, 640 - 20), np.float32)
    peers = {
        "OpenCV": lambda image, patch: cv2.matchTemplate(image, patch, cv2.TM_SQDIFF, result=score),
        "Numba": lambda image, patch: loops(image, patch, score),
    }
    return Case(
        [uniform(480, 640, dtype=np.uint8, low=0, high=256), uniform(21, 21, dtype=np.uint8, low=0, high=256)], peers
    )
