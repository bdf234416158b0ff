import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, gamma: Array, mean: Array, rstd: Array, out: tuple[Array, Array, Array]) -> None:
    dx, dgamma, dbeta = out
    batch, channels, height, width = x.shape
    area = height * width
    grads, values, result = (
        dy.reshape(batch, channels, area),
        x.reshape(batch, channels, area),
        dx.reshape(batch, channels, area),
    )
    for c in prange(channels):
        centre, total, dot = mean[c], np.float32(0), np.float32(0)
        for b in range(batch):
            for i in range(area):
                total += grads[b, c, i]
                dot += grads[b, c, i] * (values[b, c, i] - centre)
        dbeta[c], dgamma[c] = total, dot * rstd[c]
        count = np.float32(batch * area)
        scale, shift, slope = gamma[c] * rstd[c], total / count, dot * rstd[c] * rstd[c] / count
        for b in range(batch):
            for i in range(area):
                result[b, c, i] = scale * (grads[b, c, i] - shift - (values[b, c, i] - centre) * slope)


def library(*arrays: Array) -> object:
    dy, x, gamma, mean, rstd = map(torch.from_numpy, arrays)
    return torch.ops.aten.native_batch_norm_backward(dy, x, gamma, None, None, mean, rstd, True, 1e-5, [True] * 3)


def case() -> Case:
    x, gamma = uniform(16, 128, 28, 28), uniform(128, low=0.5, high=1.5)
    out = np.empty_like(x), np.empty_like(gamma), np.empty_like(gamma)

    def compiled(dy: Array, x: Array, gamma: Array, mean: Array, rstd: Array) -> tuple[Array, ...]:
        loops(dy, x, gamma, mean, rstd, out)
        return out

    arguments = [uniform(*x.shape, seed=1), x, gamma, x.mean((0, 2, 3)), 1 / np.sqrt(x.var((0, 2, 3)) + 1e-5)]
    return Case(arguments, {"PyTorch": library, "Numba": compiled})
