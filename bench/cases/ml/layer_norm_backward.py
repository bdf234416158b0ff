import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, gamma: Array, mean: Array, rstd: Array, dx: Array) -> tuple[Array, Array, Array]:
    rows, width = x.shape
    dgamma, dbeta = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    for half in prange(2):
        dgamma[half], dbeta[half] = 0, 0
        for n in range(half * rows // 2, (half + 1) * rows // 2):
            grad, row, out, centre, scale = dy[n], x[n], dx[n], mean[n], rstd[n]
            total, dot = np.float32(0), np.float32(0)
            for d in range(width):
                total += grad[d] * gamma[d]
                dot += grad[d] * gamma[d] * (row[d] - centre)
            shift, slope = total / np.float32(width), dot * scale / np.float32(width)
            for d in range(width):
                g, xhat = grad[d], (row[d] - centre) * scale
                out[d] = scale * (g * gamma[d] - shift - xhat * slope)
                dgamma[half, d] += g * xhat
                dbeta[half, d] += g
    for d in range(width):
        dgamma[0, d] += dgamma[1, d]
        dbeta[0, d] += dbeta[1, d]
    return dx, dgamma[0], dbeta[0]


def case() -> Case:
    x = uniform(3152, 768)
    dx, beta = np.empty_like(x), torch.zeros(768)

    def library(*arrays: Array) -> object:
        dy, x, gamma, mean, rstd = map(torch.from_numpy, arrays)
        return torch.ops.aten.native_layer_norm_backward(dy, x, [768], mean, rstd, gamma, beta, [True] * 3)

    arguments = [
        uniform(3152, 768, seed=1),
        x,
        uniform(768, low=0.5, high=1.5),
        x.mean(1),
        1 / np.sqrt(x.var(1) + 1e-5),
    ]
    return Case(
        arguments, {"PyTorch": library, "Numba": lambda dy, x, gamma, mean, rstd: loops(dy, x, gamma, mean, rstd, dx)}
    )
