import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def decide(page: Array, mean: Array, mean_square: Array, binary: Array) -> Array:
    for y in prange(page.shape[0]):
        for x in range(page.shape[1]):
            m = mean[y, x]
            deviation = np.sqrt(max(mean_square[y, x] - m * m, np.float32(0)))
            binary[y, x] = 255 if page[y, x] > m * (np.float32(0.8) + np.float32(0.2 / 128) * deviation) else 0
    return binary


def case() -> Case:
    shape = (1754, 1240)
    # Ink and paper lie well apart, so that no pixel is within rounding of its threshold.
    ink = uniform(*shape, low=0, high=1, seed=1) < 0.12
    page = np.where(ink, 30, 200).astype(np.uint8) + uniform(*shape, dtype=np.uint8, low=0, high=40)
    mean, mean_square = np.empty(shape, np.float32), np.empty(shape, np.float32)
    binary = np.empty_like(page)

    def opencv(page: Array) -> Array:
        cv2.boxFilter(page, cv2.CV_32F, (25, 25), dst=mean, borderType=cv2.BORDER_REPLICATE)
        cv2.sqrBoxFilter(page, cv2.CV_32F, (25, 25), dst=mean_square, borderType=cv2.BORDER_REPLICATE)
        return decide(page, mean, mean_square, binary)

    return Case([page], {"OpenCV and Numba": opencv}, tolerance=0)
