import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    image = uniform(480, 640, dtype=np.uint8, low=0, high=256)
    patch = image[200:232, 300:332].copy()
    score = np.empty((449, 609), np.float32)
    peers = {"OpenCV": lambda image, patch: cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED, result=score)}
    return Case([image, patch], peers)
