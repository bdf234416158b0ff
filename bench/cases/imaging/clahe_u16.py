import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    ramp = np.linspace(4000, 40000, 1024)
    src = (ramp[:, None] + uniform(1024, 1024, low=0, high=2000)).astype(np.uint16)
    src[:, :100] = 300  # the collimated margin, whose peak the limit clips
    dst = np.empty_like(src)
    clahe = cv2.createCLAHE(40, (4, 4))
    return Case([src, 256, 256], {"OpenCV": lambda src, th, tw: clahe.apply(src, dst)}, tolerance=1)
