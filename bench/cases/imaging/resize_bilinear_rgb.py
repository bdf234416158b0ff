from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    dst = np.empty((768, 1366, 3), np.uint8)

    def pytorch(src: Array, oh: int, ow: int) -> Any:
        image = torch.from_numpy(src)[None].permute(0, 3, 1, 2)
        return torch.nn.functional.interpolate(image, (oh, ow), mode="bilinear")[0].permute(1, 2, 0)

    peers: dict[str, Callable[..., Any]] = {
        "OpenCV": lambda src, oh, ow: cv2.resize(src, (ow, oh), dst=dst, interpolation=cv2.INTER_LINEAR),
        "PyTorch": pytorch,
    }
    return Case([uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256), 768, 1366], peers, tolerance=1)
