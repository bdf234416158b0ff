import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((1080, 1920, 3), np.uint8)
    return Case(
        [uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)],
        {"OpenCV": lambda src: cv2.medianBlur(src, 3, dst=dst)},
        tolerance=0,
    )
