import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    height, width = 2160, 3840
    frame = np.empty((height * 3 // 2, width), np.uint8)
    chroma = frame[height:].reshape(2, height // 2, width // 2)

    def with_opencv(rgb: Array) -> tuple[Array, Array, Array]:
        cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420, dst=frame)
        return frame[:height], chroma[0], chroma[1]

    return Case([uniform(height, width, 3, dtype=np.uint8, low=0, high=256)], {"OpenCV": with_opencv}, tolerance=1)
