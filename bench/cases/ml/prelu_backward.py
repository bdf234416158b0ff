"""PReLU in an early block of a face recognition network."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(x: Array, slope: Array, dout: Array) -> tuple[Array, Array]:
    # These are the two operators that autograd runs.
    dx, terms = torch.ops.aten._prelu_kernel_backward(
        torch.from_numpy(dout), torch.from_numpy(x), torch.from_numpy(slope).view(1, -1, 1, 1)
    )
    return dx.numpy(), terms.sum((0, 2, 3)).numpy()


@parallel_jit
def with_numba(x: Array, slope: Array, dout: Array) -> tuple[Array, Array]:
    batch, channels, height, width = x.shape
    shape = (batch, channels, height * width)
    values, grads = x.reshape(shape), dout.reshape(shape)
    dx, dslope = np.empty(shape, np.float32), np.empty_like(slope)
    for c in numba.prange(channels):
        total, leak = np.float32(0), slope[c]
        for b in range(batch):
            for p in range(height * width):
                v, g = values[b, c, p], grads[b, c, p]
                dx[b, c, p] = g if v > 0 else leak * g
                total += min(v, np.float32(0)) * g
        dslope[c] = total
    return dx.reshape(x.shape), dslope


def case() -> Case:
    arguments = [uniform(16, 64, 56, 56), uniform(64, low=0.05, high=0.4), uniform(16, 64, 56, 56, seed=1)]
    return Case(arguments, {"torch": with_torch, "numba": with_numba})
