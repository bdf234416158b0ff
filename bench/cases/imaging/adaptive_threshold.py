import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((1754, 1240), np.uint8)
    peers = {
        "OpenCV": lambda src, offset: cv2.adaptiveThreshold(
            src, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 15, offset, dst=dst
        )
    }
    return Case([uniform(1754, 1240, dtype=np.uint8, low=0, high=256), 5], peers, tolerance=0)
