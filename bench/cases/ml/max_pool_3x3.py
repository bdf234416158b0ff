import numpy as np
import torch
from numba import prange
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, y: Array) -> Array:
    batch, height, width, channels = y.shape
    for row in prange(batch * height):
        b, i = row // height, row % height
        top, middle, bottom = x[b, max(2 * i - 1, 0)], x[b, 2 * i], x[b, min(2 * i + 1, x.shape[1] - 1)]
        for j in range(width):
            left, right = max(2 * j - 1, 0), min(2 * j + 1, x.shape[2] - 1)
            for c in range(channels):
                p = max(top[left, c], top[2 * j, c], top[right, c])
                q = max(middle[left, c], middle[2 * j, c], middle[right, c])
                r = max(bottom[left, c], bottom[2 * j, c], bottom[right, c])
                y[b, i, j, c] = max(p, q, r)
    return y


def library(x: Array) -> torch.Tensor:
    return functional.max_pool2d(torch.from_numpy(x).permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1)


def case() -> Case:
    y = np.empty((6, 56, 56, 64), np.float32)
    return Case([uniform(6, 112, 112, 64)], {"PyTorch": library, "Numba": lambda x: loops(x, y)})
