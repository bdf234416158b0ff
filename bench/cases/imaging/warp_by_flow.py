from typing import Any

import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(frame: Array, flow: Array, warped: Array) -> Array:
    height, width = frame.shape
    for y in prange(height):
        for x in range(width):
            sx = min(max(np.float32(x) + flow[y, x, 0], np.float32(0)), np.float32(width - 1))
            sy = min(max(np.float32(y) + flow[y, x, 1], np.float32(0)), np.float32(height - 1))
            x0, y0 = int(sx), int(sy)
            x1, y1 = min(x0 + 1, width - 1), min(y0 + 1, height - 1)
            tx, ty = sx - np.float32(x0), sy - np.float32(y0)
            top = frame[y0, x0] + tx * (frame[y0, x1] - frame[y0, x0])
            bottom = frame[y1, x0] + tx * (frame[y1, x1] - frame[y1, x0])
            warped[y, x] = top + ty * (bottom - top)
    return warped


def case() -> Case:
    height, width = 1080, 1920
    frame = uniform(height, width, low=0, high=1)
    flow = cv2.resize(uniform(18, 32, 2, low=-12, high=12), (width, height), interpolation=cv2.INTER_CUBIC)
    warped = np.empty_like(frame)
    mode = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    no_second_map: Any = None  # OpenCV needs None here, which its type stubs do not allow
    peers = {
        "OpenCV": lambda frame, flow: cv2.remap(
            frame, flow, no_second_map, mode, dst=warped, borderMode=cv2.BORDER_REPLICATE
        ),
        "Numba": lambda frame, flow: loops(frame, flow, warped),
    }
    return Case([frame, flow], peers, tolerance=1e-3)
