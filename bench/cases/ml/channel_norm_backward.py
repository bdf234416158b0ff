import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array, dx: Array, partial: Array) -> None:
    batch, channels, pixels = x.shape
    for n in prange(batch):
        shift, slope = np.zeros(pixels, np.float32), np.zeros(pixels, np.float32)
        for c in range(channels):
            dgamma, dbeta, scale = np.float32(0), np.float32(0), gamma[c] / np.float32(channels)
            for p in range(pixels):
                d = dy[n, c, p]
                product = d * (x[n, c, p] - mean[n, p]) * rstd[n, p]
                shift[p] += d * scale
                slope[p] += product * scale
                dgamma += product
                dbeta += d
            partial[n, 0, c], partial[n, 1, c] = dgamma, dbeta
        for c in range(channels):
            weight = gamma[c]
            for p in range(pixels):
                unit = (x[n, c, p] - mean[n, p]) * rstd[n, p]
                dx[n, c, p] = rstd[n, p] * (dy[n, c, p] * weight - shift[p] - unit * slope[p])


def pytorch(*arrays: Array) -> tuple[torch.Tensor, ...]:
    dy, x, mean, rstd, gamma = map(torch.from_numpy, arrays)
    dx, dgamma, dbeta = torch.ops.aten.native_layer_norm_backward(
        dy.permute(0, 2, 3, 1), x.permute(0, 2, 3, 1), gamma.shape, mean, rstd, gamma, gamma, [True] * 3
    )
    return dx.permute(0, 3, 1, 2), dgamma, dbeta


def case() -> Case:
    n, c, h, w = 8, 96, 56, 56
    x = uniform(n, c, h, w)
    dx, partial = np.empty_like(x), np.empty((n, 2, c), np.float32)

    def numba(dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array) -> tuple[Array, ...]:
        flat = (n, c, h * w)
        mean, rstd = mean.reshape(n, -1), rstd.reshape(n, -1)
        loops(dy.reshape(flat), x.reshape(flat), mean, rstd, gamma, dx.reshape(flat), partial)
        return dx, *partial.sum(0)

    arguments = [uniform(n, c, h, w, seed=1), x, x.mean(1), 1 / np.sqrt(x.var(1) + 1e-6), uniform(c, low=0.5, high=1.5)]
    return Case(arguments, {"PyTorch": pytorch, "Numba": numba})
