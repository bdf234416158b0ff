import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    out = np.empty((720, 1280, 3), np.uint8)
    peers = {"OpenCV": lambda image, h, w: cv2.resize(image, (w, h), dst=out, interpolation=cv2.INTER_LANCZOS4)}
    # OpenCV rounds its weights to 11 bits.
    return Case([uniform(480, 854, 3, dtype=np.uint8, low=0, high=256), 720, 1280], peers, tolerance=1)
