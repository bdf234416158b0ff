import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    height, width = 1754, 1240
    page = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    photo = np.array([[210, 140], [1370, 190], [1570, 1930], [40, 2010]], np.float32)
    m = cv2.getPerspectiveTransform(page, photo).astype(np.float32)
    dst = np.empty((height, width), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    peers = {"OpenCV": lambda src, m, h, w: cv2.warpPerspective(src, m, (w, h), dst=dst, flags=flags)}
    return Case([uniform(2048, 1536, dtype=np.uint8, low=0, high=256), m, height, width], peers, tolerance=1)
