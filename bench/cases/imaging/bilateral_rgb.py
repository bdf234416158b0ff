import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    src = uniform(720, 1280, 3, dtype=np.uint8, low=80, high=176)
    dst = np.empty_like(src)
    return Case([src], {"OpenCV": lambda src: cv2.bilateralFilter(src, 5, 40, 3, dst=dst)}, tolerance=1)
