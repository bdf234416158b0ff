import numpy as np
import torch
from numba import prange
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, gamma: Array, beta: Array, y: Array) -> Array:
    batch, groups, channels, height, width = x.shape
    values, out = x.reshape(batch * groups, -1), y.reshape(batch * groups, -1)
    area, count = height * width, values.shape[1]
    for n in prange(batch * groups):
        total, squares = np.float32(0), np.float32(0)
        for i in range(count):
            total += values[n, i]
        mean = total / np.float32(count)
        for i in range(count):
            squares += (values[n, i] - mean) * (values[n, i] - mean)
        rstd = np.float32(1) / np.sqrt(squares / np.float32(count) + np.float32(1e-5))
        g = np.int64(n) % groups
        for c in range(channels):
            scale, shift = rstd * gamma[g, c], beta[g, c]
            source, target = values[n, c * area : (c + 1) * area], out[n, c * area : (c + 1) * area]
            for i in range(area):
                target[i] = (source[i] - mean) * scale + shift
    return y


def library(x: Array, gamma: Array, beta: Array) -> torch.Tensor:
    scale, shift = torch.from_numpy(gamma).flatten(), torch.from_numpy(beta).flatten()
    return functional.group_norm(torch.from_numpy(x).flatten(1, 2), 32, scale, shift).view(x.shape)


def case() -> Case:
    x = uniform(2, 32, 10, 64, 64)
    y = np.empty_like(x)
    peers = {"PyTorch": library, "Numba": lambda x, gamma, beta: loops(x, gamma, beta, y)}
    return Case([x, uniform(32, 10, low=0.5, high=1.5), uniform(32, 10)], peers)
