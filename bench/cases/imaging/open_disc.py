import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    i, j = np.mgrid[-3:4, -3:4]
    disc = (i * i + j * j <= 9).astype(np.uint8)
    dst = np.empty((1500, 2000), np.uint8)
    peers = {"OpenCV": lambda src: cv2.morphologyEx(src, cv2.MORPH_OPEN, disc, dst=dst)}
    return Case([uniform(1500, 2000, dtype=np.uint8, low=0, high=256)], peers, tolerance=0)
