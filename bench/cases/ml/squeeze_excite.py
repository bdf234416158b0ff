import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(x: Array, shortcut: Array, down: Array, down_bias: Array, up: Array, up_bias: Array) -> Array:
    features = torch.from_numpy(x)
    hidden = torch.addmm(torch.from_numpy(down_bias), features.mean((1, 2)), torch.from_numpy(down).T).relu_()
    gate = torch.addmm(torch.from_numpy(up_bias), hidden, torch.from_numpy(up).T).sigmoid_()
    return np.asarray(torch.addcmul(torch.from_numpy(shortcut), features, gate[:, None, None]).relu_().numpy())


@parallel_jit
def with_numba(x: Array, shortcut: Array, down: Array, down_bias: Array, up: Array, up_bias: Array) -> Array:
    batch, height, width, channels = x.shape
    o = np.empty_like(x)
    # A whole image at a time, so that it is still in the cache for the second pass.
    for b in numba.prange(batch):
        pooled = np.zeros(channels, np.float32)
        for i in range(height):
            for j in range(width):
                for c in range(channels):
                    pooled[c] += x[b, i, j, c]
        hidden = np.empty(len(down), np.float32)
        for k in range(len(down)):
            total = np.float32(0)
            for c in range(channels):
                total += down[k, c] * pooled[c]
            hidden[k] = max(down_bias[k] + total / (height * width), 0)
        gate = np.empty(channels, np.float32)
        for c in range(channels):
            total = up_bias[c]
            for k in range(len(down)):
                total += up[c, k] * hidden[k]
            gate[c] = 1 / (1 + np.exp(-total))
        for i in range(height):
            for j in range(width):
                for c in range(channels):
                    o[b, i, j, c] = max(x[b, i, j, c] * gate[c] + shortcut[b, i, j, c], np.float32(0))
    return o


def case() -> Case:
    shape, channels, squeezed = (12, 14, 14, 1024), 1024, 64
    down, up = uniform(squeezed, channels), uniform(channels, squeezed, low=-0.3, high=0.3)
    arguments = [uniform(*shape), uniform(*shape, seed=1), down, uniform(squeezed), up, uniform(channels)]
    return Case(arguments, {"torch": with_torch, "numba": with_numba})
