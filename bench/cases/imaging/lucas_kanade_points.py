import cv2
import numpy as np

from cases import Array, Case, uniform


def opencv(before: Array, after: Array, points: Array, radius: int, steps: int) -> Array:
    side = 2 * radius + 1
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 0.0)
    moved, _, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, np.empty_like(points), winSize=(side, side), maxLevel=0, criteria=criteria
    )
    flow: Array = moved.reshape(points.shape) - points
    return flow


def case() -> Case:
    height, width, count = 720, 1280, 1500
    texture = cv2.GaussianBlur(uniform(height, width), (0, 0), 3)
    scene = np.clip(128 + 700 * texture, 0, 255)
    # A slight turn and shift of the camera, small enough for one level.
    motion = np.array([[1, 0.001, 0.9], [-0.001, 1, -0.4]])
    moved = cv2.warpAffine(scene, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
    points = np.stack([uniform(count, low=20, high=width - 20), uniform(count, low=20, high=height - 20, seed=1)], 1)
    # OpenCV interpolates in fixed point, and stops when a step undoes the one before to within 0.01 pixels.
    return Case([scene.astype(np.uint8), moved.astype(np.uint8), points, 10, 4], {"opencv": opencv}, tolerance=1e-2)
