import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    height, width = 1080, 1920
    grey = np.empty((height, width), np.uint8)
    gx, gy, magnitude = (np.empty((height, width), np.float32) for _ in range(3))

    def opencv(image: Array) -> Array:
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY, dst=grey)
        cv2.Sobel(grey, cv2.CV_32F, 1, 0, dst=gx)
        cv2.Sobel(grey, cv2.CV_32F, 0, 1, dst=gy)
        cv2.magnitude(gx, gy, magnitude)
        return magnitude

    return Case([uniform(height, width, 3, dtype=np.uint8, low=0, high=256)], {"OpenCV": opencv})
