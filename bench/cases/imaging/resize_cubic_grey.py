import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((1800, 3200), np.uint8)
    peers = {"OpenCV": lambda src, oh, ow: cv2.resize(src, (ow, oh), dst=dst, interpolation=cv2.INTER_CUBIC)}
    return Case([uniform(720, 1280, dtype=np.uint8, low=0, high=256), 1800, 3200], peers, tolerance=1)
