import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dp: Array, p: Array, dx: Array) -> Array:
    for h in prange(p.shape[0]):
        for i in range(p.shape[1]):
            dot = np.float32(0)
            for j in range(p.shape[2]):
                dot += dp[h, i, j] * p[h, i, j]
            for j in range(p.shape[2]):
                dx[h, i, j] = p[h, i, j] * (dp[h, i, j] - dot)
    return dx


def case() -> Case:
    p = torch.from_numpy(uniform(48, 197, 197, low=-3, high=3)).softmax(-1).numpy()
    dx = np.empty_like(p)
    backward = torch.ops.aten._softmax_backward_data.out
    peers = {
        "PyTorch": lambda dp, p: backward(
            torch.from_numpy(dp), torch.from_numpy(p), 2, torch.float32, grad_input=torch.from_numpy(dx)
        ),
        "Numba": lambda dp, p: loops(dp, p, dx),
    }
    return Case([uniform(48, 197, 197, seed=1), p], peers)
