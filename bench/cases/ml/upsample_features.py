import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, y: Array) -> Array:
    batch, channels, height, width = x.shape
    near, far = np.float32(0.75), np.float32(0.25)
    for plane in prange(batch * channels):
        b, c = plane // channels, plane % channels
        row = np.empty(width + 2, np.float32)
        for i in range(2 * height):
            other = min(max(i // 2 + 2 * (i % 2) - 1, 0), height - 1)
            first, second, out = x[b, c, i // 2], x[b, c, other], y[b, c, i]
            for j in range(width):
                row[j + 1] = near * first[j] + far * second[j]
            row[0], row[width + 1] = row[1], row[width]
            for j in range(width):
                out[2 * j] = near * row[j + 1] + far * row[j]
                out[2 * j + 1] = near * row[j + 1] + far * row[j + 2]
    return y


def case() -> Case:
    y = np.empty((2, 96, 120, 160), np.float32)
    upsample = torch.ops.aten.upsample_bilinear2d.out
    peers = {
        "PyTorch": lambda x: upsample(torch.from_numpy(x), [120, 160], False, out=torch.from_numpy(y)),
        "Numba": lambda x: loops(x, y),
    }
    return Case([uniform(2, 96, 60, 80)], peers)
