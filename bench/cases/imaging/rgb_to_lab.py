import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    rgb = uniform(720, 1280, 3, low=0, high=1)
    lab = np.empty_like(rgb)
    peers = {"OpenCV": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab, dst=lab)}
    # OpenCV interpolates in a coarse table.
    return Case([rgb], peers, tolerance=1e-2)
