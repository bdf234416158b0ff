import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    src = uniform(1440, 2560, 2, dtype=np.uint8, low=0, high=256)
    dst = np.empty((1440, 2560, 3), np.uint8)
    return Case([src], {"OpenCV": lambda src: cv2.cvtColor(src, cv2.COLOR_YUV2BGR_YUYV, dst=dst)}, tolerance=1)
