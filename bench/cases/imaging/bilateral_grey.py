import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((720, 1280), np.uint8)
    peers = {
        "OpenCV": lambda src, sigma_range, sigma_space: cv2.bilateralFilter(
            src, 7, sigma_range, sigma_space, dst=dst, borderType=cv2.BORDER_REPLICATE
        )
    }
    return Case([uniform(720, 1280, dtype=np.uint8, low=0, high=256), 40.0, 2.0], peers, tolerance=1)
