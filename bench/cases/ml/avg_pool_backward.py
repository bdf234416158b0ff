import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, dx: Array) -> Array:
    batch, height, width, channels = dx.shape
    for n in prange(batch):
        for y in range(height):
            for x in range(width):
                for c in range(channels):
                    dx[n, y, x, c] = 0
                for p in range(y // 2, min((y + 1) // 2 + 1, dy.shape[1])):
                    for q in range(x // 2, min((x + 1) // 2 + 1, dy.shape[2])):
                        share = np.float32(1 / ((3 if p else 2) * (3 if q else 2)))
                        for c in range(channels):
                            dx[n, y, x, c] += share * dy[n, p, q, c]
    return dx


def case() -> Case:
    dx = np.empty((8, 56, 56, 128), np.float32)
    target = torch.from_numpy(dx).permute(0, 3, 1, 2)
    like = torch.empty_like(target)

    def pytorch(dy: Array) -> Array:
        grad = torch.from_numpy(dy).permute(0, 3, 1, 2)
        torch.ops.aten.avg_pool2d_backward.grad_input(
            grad, like, [3, 3], [2, 2], [1, 1], False, False, None, grad_input=target
        )
        return dx

    return Case([uniform(8, 28, 28, 128)], {"PyTorch": pytorch, "Numba": lambda dy: loops(dy, dx)})
