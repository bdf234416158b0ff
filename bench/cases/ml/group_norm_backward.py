import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array, dx: Array) -> tuple[Array, Array, Array]:
    batch, groups, depth, pixels = x.shape
    dgamma = np.zeros((groups, depth), np.float32)
    dbeta = np.zeros((groups, depth), np.float32)
    for g in prange(groups):
        for n in range(batch):
            m, r = mean[n, g], rstd[n, g]
            shift = slope = np.float32(0)
            for d in range(depth):
                plain = weighted = np.float32(0)
                for s in range(pixels):
                    plain += dy[n, g, d, s]
                    weighted += dy[n, g, d, s] * (x[n, g, d, s] - m)
                dgamma[g, d] += weighted * r
                dbeta[g, d] += plain
                shift += gamma[g, d] * plain
                slope += gamma[g, d] * weighted
            shift /= np.float32(depth * pixels)
            slope *= r * r / np.float32(depth * pixels)
            for d in range(depth):
                scale = gamma[g, d]
                for s in range(pixels):
                    dx[n, g, d, s] = r * (scale * dy[n, g, d, s] - shift - slope * (x[n, g, d, s] - m))
    return dx, dgamma, dbeta


def pytorch(dy: Array, x: Array, mean: Array, rstd: Array, gamma: Array) -> tuple[torch.Tensor, ...]:
    n, g, d, s = x.shape
    tensors = map(torch.from_numpy, (dy.reshape(n, g * d, s), x.reshape(n, g * d, s), mean, rstd, gamma.ravel()))
    dx, dgamma, dbeta = torch.ops.aten.native_group_norm_backward(*tensors, n, g * d, s, g, [True, True, True])
    return dx.view(x.shape), dgamma.view(g, d), dbeta.view(g, d)


def case() -> Case:
    shape = (8, 32, 10, 32 * 32)
    x = uniform(*shape, low=-1, high=2)
    mean, rstd = x.mean((2, 3)), 1 / np.sqrt(x.var((2, 3)) + np.float32(1e-5))
    dx = np.empty_like(x)
    return Case(
        [uniform(*shape, seed=1), x, mean, rstd, uniform(32, 10, low=0.5, high=1.5)],
        {"PyTorch": pytorch, "Numba": lambda dy, x, mean, rstd, gamma: loops(dy, x, mean, rstd, gamma, dx)},
    )
