import cv2
import numpy as np

from cases import Array, Case, uniform


def with_opencv(a: Array, threshold: int) -> Array:
    corners = cv2.FastFeatureDetector.create(int(threshold), True).detect(a)
    x, y = np.asarray(cv2.KeyPoint.convert(corners), np.intp).T
    out = np.zeros_like(a)
    out[y, x] = [corner.response for corner in corners]
    return out


def case() -> Case:
    # Turned tiles under a little noise give a few thousand corners, as a street scene does.
    tiles = uniform(72, 72, low=10, high=245)
    turn = np.array([[28.0, 9.0, -370.0], [-9.0, 28.0, -140.0]])
    scene = cv2.GaussianBlur(cv2.warpAffine(tiles, turn, (1920, 1080), flags=cv2.INTER_NEAREST), (3, 3), 0)
    image = (scene + uniform(1080, 1920, low=0, high=8)).astype(np.uint8)
    return Case([image, 20], {"opencv": with_opencv}, tolerance=0)
