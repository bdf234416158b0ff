import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((1080, 1920, 4), np.uint8)
    edge = cv2.BORDER_REPLICATE
    peers = {
        "OpenCV": lambda src: cv2.GaussianBlur(src, (7, 7), 0, dst=dst, borderType=edge),
        "OpenCV, approximate": lambda src: cv2.GaussianBlur(
            src, (7, 7), 0, dst=dst, borderType=edge, hint=cv2.ALGO_HINT_APPROX
        ),
    }
    return Case([uniform(1080, 1920, 4, dtype=np.uint8, low=0, high=256)], peers, tolerance=1)
