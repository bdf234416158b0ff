import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    image = uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)
    out = np.empty_like(image)
    square = np.ones((5, 5), np.uint8)
    peers = {"OpenCV": lambda image: cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square, dst=out)}
    return Case([image], peers, tolerance=0)
