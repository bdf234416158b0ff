import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    image = uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)
    blur, sharp = np.empty_like(image), np.empty_like(image)

    def opencv(image: Array, amount: float) -> Array:
        cv2.GaussianBlur(image, (5, 5), 0, dst=blur, borderType=cv2.BORDER_REPLICATE)
        cv2.addWeighted(image, 1 + amount, blur, -amount, 0, dst=sharp)
        return sharp

    return Case([image, 0.75], {"OpenCV": opencv}, tolerance=1)
