import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(grad: Array, token: Array, dy: Array) -> Array:
    """Each thread owns every other row of the table."""
    for owner in prange(2):
        for n in range(len(token)):
            if token[n] % 2 == owner:
                row = grad[token[n]]
                for d in range(dy.shape[1]):
                    row[d] += dy[n, d]
    return grad


def library(grad: Array, token: Array, dy: Array) -> torch.Tensor:
    return torch.from_numpy(grad).index_add_(0, torch.from_numpy(token), torch.from_numpy(dy))


def case() -> Case:
    token = (10000 ** uniform(8192, dtype=np.float64, low=0)).astype(np.int64) - 1  # A few tokens are very common.
    return Case([uniform(10000, 384), token, uniform(8192, 384)], {"PyTorch": library, "Numba": loops})
