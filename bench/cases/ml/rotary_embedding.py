import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, position: Array, cosine: Array, sine: Array, y: Array) -> Array:
    half = cosine.shape[1]
    for t in prange(x.shape[0]):
        c, s = cosine[position[t]], sine[position[t]]
        for h in range(x.shape[1]):
            for f in range(half):
                a, b = x[t, h, f], x[t, h, half + f]
                y[t, h, f] = a * c[f] - b * s[f]
                y[t, h, half + f] = b * c[f] + a * s[f]
    return y


def with_torch(*arrays: Array) -> torch.Tensor:
    x, position, cosine, sine, y = map(torch.from_numpy, arrays)
    c, s = cosine[position, None], sine[position, None]
    a, b = x.chunk(2, -1)
    low, high = y.chunk(2, -1)
    torch.mul(a, c, out=low).addcmul_(b, s, value=-1)
    torch.mul(b, c, out=high).addcmul_(a, s)
    return y


def case() -> Case:
    x = uniform(1024, 32, 128)
    position = np.concatenate([np.arange(300), np.arange(1500, 2000), np.arange(224)])
    angle = np.outer(np.arange(4096), 10000.0 ** (-np.arange(64) / 64))
    y = np.empty_like(x)
    peers = {
        "PyTorch": lambda x, p, c, s: with_torch(x, p, c, s, y),
        "Numba": lambda x, p, c, s: loops(x, p, c, s, y),
    }
    return Case([x, position, np.cos(angle).astype(np.float32), np.sin(angle).astype(np.float32)], peers)
