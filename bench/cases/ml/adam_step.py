import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(p: Array, m: Array, v: Array, g: Array, rate: float, step: float) -> tuple[Array, Array, Array]:
    first, second = np.float32(rate / (1 - 0.9**step)), np.float32(1 / (1 - 0.999**step))
    for i in prange(len(p)):
        mean = np.float32(0.9) * m[i] + np.float32(0.1) * g[i]
        square = np.float32(0.999) * v[i] + np.float32(0.001) * g[i] * g[i]
        m[i], v[i] = mean, square
        p[i] -= first * mean / (np.sqrt(square * second) + np.float32(1e-8))
    return p, m, v


def library(p: Array, m: Array, v: Array, g: Array, rate: float, step: float) -> tuple[Array, Array, Array]:
    lists = [[torch.from_numpy(a)] for a in (p, g, m, v)]
    torch.ops.aten._fused_adam_(
        *lists,
        [],
        [torch.tensor(step)],
        lr=rate,
        beta1=0.9,
        beta2=0.999,
        weight_decay=0.0,
        eps=1e-8,
        amsgrad=False,
        maximize=False,
    )
    return p, m, v


def case() -> Case:
    n = 3_000_000
    arguments = [uniform(n), uniform(n, seed=1), uniform(n, low=0.1, seed=2), uniform(n, seed=3)]
    return Case([*arguments, 0.01, 100.0], {"PyTorch": library, "Numba": loops})
