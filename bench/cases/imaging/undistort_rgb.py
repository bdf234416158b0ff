import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    height, width = 1080, 1920
    image = uniform(height, width, 3, dtype=np.uint8, low=0, high=256)
    camera = np.array([[1400, 0, 955.3], [0, 1395, 544.1], [0, 0, 1]], np.float32)
    lens = np.array([0.09, -0.05, 0.001, -0.0007, 0.01], np.float32)
    map_x, map_y = (np.empty((height, width), np.float32) for _ in range(2))
    out = np.empty_like(image)

    # cv2.undistort does the same in thin stripes, with its coordinates rounded to a 32nd of a pixel.
    def with_opencv(image: Array, camera: Array, lens: Array) -> Array:
        cv2.initUndistortRectifyMap(camera, lens, np.eye(3), camera, (width, height), cv2.CV_32FC1, map_x, map_y)
        cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, dst=out)
        return out

    return Case([image, camera, lens], {"OpenCV": with_opencv}, tolerance=1)
