import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((1080, 1920, 3), np.uint8)
    peers = {"OpenCV": lambda src: cv2.blur(src, (11, 11), dst=dst, borderType=cv2.BORDER_REPLICATE)}
    return Case([uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)], peers, tolerance=1)
