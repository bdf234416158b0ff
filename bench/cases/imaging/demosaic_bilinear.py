import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    rgb = np.empty((1944, 2592, 3), np.uint8)
    peers = {"OpenCV": lambda raw: cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB, dst=rgb)}
    return Case([uniform(1944, 2592, dtype=np.uint8, low=0, high=256)], peers, tolerance=1)
