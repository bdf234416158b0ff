import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    response = np.empty((720, 1280), np.float32)
    peers = {
        "OpenCV": lambda src: cv2.cornerMinEigenVal(src, 3, dst=response, ksize=3, borderType=cv2.BORDER_REPLICATE)
    }
    return Case([uniform(720, 1280, dtype=np.uint8, low=0, high=256)], peers)
