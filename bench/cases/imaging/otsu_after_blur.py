import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    ink = np.kron(uniform(438, 310, seed=1) > 0.6, np.ones((4, 4), np.uint8))
    page = (uniform(1752, 1240, low=170, high=250) - 150 * ink).astype(np.uint8)
    smooth, binary = np.empty_like(page), np.empty_like(page)

    def opencv(page: Array) -> Array:
        cv2.GaussianBlur(page, (5, 5), 0, dst=smooth, borderType=cv2.BORDER_REPLICATE)
        cv2.threshold(smooth, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU, dst=binary)
        return np.asarray(binary)

    return Case([page], {"OpenCV": opencv}, tolerance=0)
