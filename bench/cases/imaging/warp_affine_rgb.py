import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    dst = np.empty((720, 1280, 3), np.uint8)
    turn = cv2.getRotationMatrix2D((640, 360), 12, 0.9).astype(np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    peers = {"OpenCV": lambda src, m: cv2.warpAffine(src, m, (1280, 720), dst=dst, flags=flags)}
    return Case([uniform(720, 1280, 3, dtype=np.uint8, low=0, high=256), turn], peers, tolerance=1)
