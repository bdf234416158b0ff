import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, dx: Array) -> Array:
    batch, channels, rows, columns = dy.shape
    height, width = dx.shape[2:]
    for c in prange(channels):
        for n in range(batch):
            plane = dx[n, c]
            plane[:] = 0
            for p in range(rows):
                top, bottom = p * height // rows, ((p + 1) * height + rows - 1) // rows
                for q in range(columns):
                    left, right = q * width // columns, ((q + 1) * width + columns - 1) // columns
                    share = dy[n, c, p, q] / np.float32((bottom - top) * (right - left))
                    for h in range(top, bottom):
                        for w in range(left, right):
                            plane[h, w] += share
    return dx


def case() -> Case:
    dx = np.empty((2, 512, 65, 65), np.float32)
    backward = torch.ops.aten._adaptive_avg_pool2d_backward
    peers = {
        "PyTorch": lambda dy, h, w: backward(torch.from_numpy(dy), torch.from_numpy(dx)),
        "Numba": lambda dy, h, w: loops(dy, dx),
    }
    return Case([uniform(2, 512, 6, 6), 65, 65], peers)
