import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(stream: Array, x: Array, gain: Array, y: Array) -> tuple[Array, Array]:
    rows, width = x.shape
    for n in prange(rows):
        squares = np.float32(0)
        for d in range(width):
            value = stream[n, d] + x[n, d]
            stream[n, d] = value
            squares += value * value
        scale = np.float32(1) / np.sqrt(squares / np.float32(width) + np.float32(1e-6))
        for d in range(width):
            y[n, d] = stream[n, d] * scale * gain[d]
    return stream, y


def case() -> Case:
    y = np.empty((700, 3072), np.float32)

    def library(*arrays: Array) -> tuple[torch.Tensor, torch.Tensor]:
        stream, x, gain = map(torch.from_numpy, arrays)
        scale = torch.linalg.vector_norm(stream.add_(x), dim=1, keepdim=True).square_().div_(3072).add_(1e-6).rsqrt_()
        return stream, torch.mul(stream, scale, out=torch.from_numpy(y)).mul_(gain)

    peers = {"PyTorch": library, "Numba": lambda stream, x, gain: loops(stream, x, gain, y)}
    return Case([uniform(700, 3072), uniform(700, 3072, seed=1), uniform(3072, low=0.5, high=1.5)], peers)
