import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    src = uniform(2048, 2048, dtype=np.uint16, low=0, high=65536)
    dst = np.empty_like(src)
    square = np.ones((15, 15), np.uint8)
    return Case([src], {"OpenCV": lambda src: cv2.morphologyEx(src, cv2.MORPH_TOPHAT, square, dst=dst)}, tolerance=0)
