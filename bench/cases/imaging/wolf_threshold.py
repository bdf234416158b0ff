import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def binarize(page: Array, mean: Array, deviation: Array, darkest: float, widest: float, binary: Array) -> Array:
    low, scale = np.float32(darkest), np.float32(1 / widest)
    for y in prange(page.shape[0]):
        for x in range(page.shape[1]):
            slack = np.float32(0.5) * (np.float32(1) - deviation[y, x] * scale)
            binary[y, x] = 255 if page[y, x] > mean[y, x] - slack * (mean[y, x] - low) else 0
    return binary


@parallel_jit
def squares_to_deviation(mean: Array, squares: Array) -> None:
    for y in prange(mean.shape[0]):
        for x in range(mean.shape[1]):
            squares[y, x] = np.sqrt(max(squares[y, x] - mean[y, x] * mean[y, x], np.float32(0)))


def case() -> Case:
    height, width = 1754, 1240
    ink = uniform(height, width, low=0, high=1) < 0.1
    paper = uniform(height, width, dtype=np.uint8, low=200, high=240, seed=1)
    page = np.where(ink, uniform(height, width, dtype=np.uint8, low=20, high=70, seed=2), paper)
    mean = np.empty((height, width), np.float32)
    deviation = np.empty_like(mean)
    binary = np.empty_like(page)

    def with_opencv(page: Array) -> Array:
        cv2.boxFilter(page, cv2.CV_32F, (31, 31), dst=mean, borderType=cv2.BORDER_REPLICATE)
        cv2.sqrBoxFilter(page, cv2.CV_32F, (31, 31), dst=deviation, borderType=cv2.BORDER_REPLICATE)
        squares_to_deviation(mean, deviation)
        return binarize(page, mean, deviation, float(page.min()), float(deviation.max()), binary)

    return Case([page], {"OpenCV and Numba": with_opencv}, tolerance=0)
