import math

import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform

CHUNKS = 8


@parallel_jit
def loops(dy: Array, x: Array, bias: Array, dx: Array, dbias: Array) -> tuple[Array, Array]:
    tokens, channels = x.shape
    half = np.float32(0.5)
    partial = np.zeros((CHUNKS, channels), np.float32)
    for chunk in prange(CHUNKS):
        for t in range(chunk * tokens // CHUNKS, (chunk + 1) * tokens // CHUNKS):
            for c in range(channels):
                v = x[t, c] + bias[c]
                cdf = half + half * math.erf(v * np.float32(0.70710678))
                dx[t, c] = dy[t, c] * (cdf + v * np.float32(0.39894228) * np.exp(-half * v * v))
                partial[chunk, c] += dx[t, c]
    dbias[:] = partial.sum(axis=0)
    return dx, dbias


def case() -> Case:
    tokens, channels = 512, 3072
    dx, dbias = np.empty((tokens, channels), np.float32), np.empty(channels, np.float32)

    def pytorch(*arrays: Array) -> tuple[torch.Tensor, torch.Tensor]:
        dy, x, bias = map(torch.from_numpy, arrays)
        out = torch.add(x, bias, out=torch.from_numpy(dx))
        torch.ops.aten.gelu_backward.grad_input(dy, out, grad_input=out)
        return out, torch.sum(out, 0, out=torch.from_numpy(dbias))

    arguments = [uniform(tokens, channels), uniform(tokens, channels, low=-3, high=3, seed=1), uniform(channels)]
    return Case(arguments, {"PyTorch": pytorch, "Numba": lambda dy, x, bias: loops(dy, x, bias, dx, dbias)})
