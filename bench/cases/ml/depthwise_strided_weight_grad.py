import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, dy: Array, dw: Array) -> Array:
    for c in prange(x.shape[1]):
        dw[c] = 0
        for n in range(x.shape[0]):
            for r in range(3):
                left = middle = right = np.float32(0)
                for p in range(1 if r == 0 else 0, dy.shape[2]):
                    row, grad = x[n, c, 2 * p + r - 1], dy[n, c, p]
                    middle += grad[0] * row[0]
                    right += grad[0] * row[1]
                    for q in range(len(grad) - 1):
                        left += grad[q + 1] * row[2 * q + 1]
                        middle += grad[q + 1] * row[2 * q + 2]
                        right += grad[q + 1] * row[2 * q + 3]
                dw[c, r, 0] += left
                dw[c, r, 1] += middle
                dw[c, r, 2] += right
    return dw


def case() -> Case:
    batch, channels = 8, 144
    dw, weight = np.empty((channels, 3, 3), np.float32), torch.zeros(channels, 1, 3, 3)

    def with_torch(x: Array, dy: Array) -> torch.Tensor:
        image, grad = torch.from_numpy(x), torch.from_numpy(dy)
        weights: torch.Tensor = torch.ops.aten.convolution_backward(
            grad, image, weight, None, [2, 2], [1, 1], [1, 1], False, [0, 0], channels, [False, True, False]
        )[1]
        return weights[:, 0]

    peers = {"PyTorch": with_torch, "Numba": lambda x, dy: loops(x, dy, dw)}
    return Case([uniform(batch, channels, 56, 56), uniform(batch, channels, 28, 28, seed=1)], peers)
