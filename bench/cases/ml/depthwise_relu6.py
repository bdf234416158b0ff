import numpy as np
import torch
from numba import prange
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, w: Array, bias: Array, y: Array) -> Array:
    batch, height, width, channels = x.shape
    for row in prange(batch * height):
        b, i = row // height, row % height
        for j in range(width):
            out = y[b, i, j]
            for c in range(channels):
                out[c] = bias[c]
            for r in range(max(0, 2 - i), min(5, height + 2 - i)):
                for s in range(max(0, 2 - j), min(5, width + 2 - j)):
                    pixel, tap = x[b, i + r - 2, j + s - 2], w[r, s]
                    for c in range(channels):
                        out[c] += tap[c] * pixel[c]
            for c in range(channels):
                out[c] = min(max(out[c], np.float32(0)), np.float32(6))
    return y


def case() -> Case:
    x, w = uniform(8, 28, 28, 240), uniform(5, 5, 240)
    y = np.empty_like(x)
    weights = torch.from_numpy(w).permute(2, 0, 1).contiguous().unsqueeze(1)

    def library(x: Array, _w: Array, bias: Array) -> torch.Tensor:
        image = torch.from_numpy(x).permute(0, 3, 1, 2)
        result = functional.conv2d(image, weights, torch.from_numpy(bias), padding=2, groups=240)
        return result.clamp_(0, 6).permute(0, 2, 3, 1)

    return Case([x, w, uniform(240)], {"PyTorch": library, "Numba": lambda x, w, bias: loops(x, w, bias, y)})
