import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    hsv = np.empty((720, 1280, 3), np.float32)
    image = uniform(720, 1280, 3, dtype=np.uint8, low=0, high=256).astype(np.float32) / 255
    return Case([image], {"OpenCV": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV, dst=hsv)})
