import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    height, width = 2160, 3840
    vu = uniform(height // 2, width // 2, 2, dtype=np.uint8, low=16, high=241)
    luma = uniform(height, width, dtype=np.uint8, low=16, high=236)
    rgba = np.empty((height, width, 4), np.uint8)
    peers = {"OpenCV": lambda vu, luma: cv2.cvtColorTwoPlane(luma, vu, cv2.COLOR_YUV2RGBA_NV21, dst=rgba)}
    return Case([vu, luma], peers, tolerance=1)
