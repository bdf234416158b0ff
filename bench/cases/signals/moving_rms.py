import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, y: Array) -> Array:
    for c in prange(y.shape[0]):
        for i in range(y.shape[1]):
            total = np.float32(0)
            for k in range(64):
                total += x[c, i + k] * x[c, i + k]
            y[c, i] = np.sqrt(total / 64)
    return y


def case() -> Case:
    y = np.empty((8, 48000 - 63), np.float32)
    peers = {
        "Numba": lambda x: loops(x, y),
        "PyTorch": lambda x: torch.nn.functional.avg_pool1d(torch.from_numpy(x).square(), 64, 1).sqrt_(),
    }
    return Case([uniform(8, 48000)], peers)
