import cv2
import numpy as np

from cases import Array, Case, jit, uniform

STRAIGHT, DIAGONAL, FAR = np.float32(0.955), np.float32(1.3693), np.float32(1e9)


@jit
def relax(row: Array, done: Array) -> None:
    row[0] = min(row[0], done[0] + STRAIGHT, done[1] + DIAGONAL)
    for x in range(len(row) - 2):
        row[x + 1] = min(row[x + 1], done[x + 1] + STRAIGHT, min(done[x], done[x + 2]) + DIAGONAL)
    row[-1] = min(row[-1], done[-1] + STRAIGHT, done[-2] + DIAGONAL)


@jit
def loops(mask: Array, d: Array) -> Array:
    height, width = mask.shape
    for y in range(height):
        row, near = d[y], FAR
        for x in range(width):
            row[x] = FAR if mask[y, x] else np.float32(0)
        if y > 0:
            relax(row, d[y - 1])
        for x in range(width):
            near = min(row[x], near + STRAIGHT)
            row[x] = near
    for y in range(height - 1, -1, -1):
        row, near = d[y], FAR
        if y < height - 1:
            relax(row, d[y + 1])
        for x in range(width - 1, -1, -1):
            near = min(row[x], near + STRAIGHT)
            row[x] = near
    return d


def case() -> Case:
    d = np.empty((720, 1280), np.float32)
    peers = {
        "OpenCV": lambda mask: cv2.distanceTransform(mask, cv2.DIST_L2, 3, dst=d),
        "Numba": lambda mask: loops(mask, d),
    }
    return Case([(uniform(720, 1280, low=0) > 0.002).astype(np.uint8)], peers)
