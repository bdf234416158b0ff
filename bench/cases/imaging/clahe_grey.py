import cv2
import numpy as np

from cases import Case, uniform


def case() -> Case:
    # Smooth shading under the noise gives each tile a peaked histogram, so that the clip has work to do.
    shading = cv2.resize(uniform(9, 16, low=30, high=220), (1280, 720))
    image = (shading + uniform(720, 1280, low=-12, high=12)).astype(np.uint8)
    out = np.empty_like(image)
    clahe = cv2.createCLAHE(2.0, (8, 8))
    return Case([image], {"OpenCV": lambda image: clahe.apply(image, out)}, tolerance=1)
