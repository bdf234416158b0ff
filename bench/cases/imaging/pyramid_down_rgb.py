import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((750, 1000, 3), np.uint8)
    return Case(
        [uniform(1500, 2000, 3, dtype=np.uint8, low=0, high=256)],
        {"OpenCV": lambda src: cv2.pyrDown(src, dst=dst)},
        tolerance=0,
    )
