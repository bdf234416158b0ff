import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform

BINS = 7


@parallel_jit
def loops(features: Array, boxes: Array, pooled: Array) -> Array:
    height, width, channels = features.shape
    for r in prange(boxes.shape[0]):
        x0, y0, x1, y1 = boxes[r]
        pooled[r] = 0
        for i in range(2 * BINS):
            y = min(max(y0 + (y1 - y0) * (i + 0.5) / (2 * BINS) - 0.5, 0), height - 1)
            top = min(int(y), height - 2)
            for j in range(2 * BINS):
                x = min(max(x0 + (x1 - x0) * (j + 0.5) / (2 * BINS) - 0.5, 0), width - 1)
                left = min(int(x), width - 2)
                u, v = y - top, x - left
                w00, w01 = np.float32((1 - u) * (1 - v) / 4), np.float32((1 - u) * v / 4)
                w10, w11 = np.float32(u * (1 - v) / 4), np.float32(u * v / 4)
                for c in range(channels):
                    pooled[r, i // 2, j // 2, c] += (
                        w00 * features[top, left, c]
                        + w01 * features[top, left + 1, c]
                        + w10 * features[top + 1, left, c]
                        + w11 * features[top + 1, left + 1, c]
                    )
    return pooled


def with_torch(features: Array, boxes: Array) -> torch.Tensor:
    height, width, channels = features.shape
    box = torch.from_numpy(boxes)
    steps = (torch.arange(2 * BINS) + 0.5) / (2 * BINS)
    x = torch.lerp(box[:, 0:1], box[:, 2:3], steps) * (2 / width) - 1
    y = torch.lerp(box[:, 1:2], box[:, 3:4], steps) * (2 / height) - 1
    grid = torch.stack([x[:, None].expand(-1, 2 * BINS, -1), y[..., None].expand(-1, -1, 2 * BINS)], -1)
    image = torch.from_numpy(features).permute(2, 0, 1).expand(len(boxes), channels, height, width)
    samples = torch.nn.functional.grid_sample(image, grid, padding_mode="border", align_corners=False)
    return torch.nn.functional.avg_pool2d(samples, 2).permute(0, 2, 3, 1)


def case() -> Case:
    corner = uniform(256, 2, low=0, high=1) * np.array([52, 26], np.float32)
    boxes = np.hstack([corner, corner + uniform(256, 2, low=4, high=24, seed=1)])
    pooled = np.empty((256, BINS, BINS, 256), np.float32)
    peers = {
        "PyTorch": lambda features, boxes, _: with_torch(features, boxes),
        "Numba": lambda features, boxes, _: loops(features, boxes, pooled),
    }
    return Case([uniform(50, 76, 256), boxes, BINS], peers)
