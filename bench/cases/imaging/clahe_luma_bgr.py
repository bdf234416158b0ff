import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    height, width, clip = 1080, 1920, 2.0
    # A ramp under the noise gives each tile a narrow histogram of its own, so that the clip matters.
    ramp = np.add.outer(np.linspace(0, 80, height), np.linspace(0, 110, width))
    image = (ramp[:, :, None] + uniform(height, width, 3, low=0, high=64)).astype(np.uint8)
    ycc, out = np.empty_like(image), np.empty_like(image)
    luma, level = (np.empty((height, width), np.uint8) for _ in range(2))
    clahe = cv2.createCLAHE(clip, (8, 8))

    def with_opencv(bgr: Array, _clip: float) -> Array:
        cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb, dst=ycc)
        cv2.extractChannel(ycc, 0, dst=luma)
        clahe.apply(luma, dst=level)
        cv2.insertChannel(level, ycc, 0)
        cv2.cvtColor(ycc, cv2.COLOR_YCrCb2BGR, dst=out)
        return out

    return Case([image, clip], {"OpenCV": with_opencv}, tolerance=1)
