import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    rgb = np.empty((1080, 1920, 3), np.uint8)
    peers = {"OpenCV": lambda luma, chroma: cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12, dst=rgb)}
    planes = [
        uniform(1080, 1920, dtype=np.uint8, low=16, high=236),
        uniform(540, 960, 2, dtype=np.uint8, low=16, high=241),
    ]
    return Case(planes, peers, tolerance=1)
