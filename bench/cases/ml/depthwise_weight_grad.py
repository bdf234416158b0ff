import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, dy: Array, dw: Array, db: Array) -> tuple[Array, Array]:
    batch, height, width, channels = x.shape
    for tap in prange(49):
        r, s = divmod(int(np.int64(tap)), 7)
        total = np.zeros(channels, np.float32)
        for n in range(batch):
            for i in range(max(0, 3 - r), min(height, height + 3 - r)):
                for j in range(max(0, 3 - s), min(width, width + 3 - s)):
                    for c in range(channels):
                        total[c] += dy[n, i, j, c] * x[n, i + r - 3, j + s - 3, c]
        dw[r, s] = total
    db[:] = 0
    for n in range(batch):
        for i in range(height):
            for j in range(width):
                for c in range(channels):
                    db[c] += dy[n, i, j, c]
    return dw, db


def case() -> Case:
    channels = 192
    dw, db = np.empty((7, 7, channels), np.float32), np.empty(channels, np.float32)
    weight = torch.zeros(channels, 1, 7, 7).to(memory_format=torch.channels_last)

    def with_torch(x: Array, dy: Array) -> tuple[torch.Tensor, torch.Tensor]:
        image, grad = (torch.from_numpy(a).permute(0, 3, 1, 2) for a in (x, dy))
        _, weights, bias = torch.ops.aten.convolution_backward(
            grad, image, weight, [channels], [1, 1], [3, 3], [1, 1], False, [0, 0], channels, [False, True, True]
        )
        return weights[:, 0].permute(1, 2, 0), bias

    peers = {"PyTorch": with_torch, "Numba": lambda x, dy: loops(x, dy, dw, db)}
    return Case([uniform(8, 28, 28, channels), uniform(8, 28, 28, channels, seed=1)], peers)
