import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, a: Array, c: Array, b: Array) -> Array:
    rank = a.shape[1]
    for j in prange(x.shape[1]):
        fibre = np.empty(rank)
        b[j] = 0
        for i in range(x.shape[0]):
            fibre[:] = 0
            for k in range(x.shape[2]):
                value = x[i, j, k]
                for r in range(rank):
                    fibre[r] += value * c[k, r]
            for r in range(rank):
                b[j, r] += a[i, r] * fibre[r]
    return b


def case() -> Case:
    x = uniform(120, 100, 150, dtype=np.float64)
    a, c = uniform(120, 32, dtype=np.float64), uniform(150, 32, dtype=np.float64)
    partial, b = np.empty((120, 100, 32)), np.empty((100, 32))

    def with_numpy(x: Array, a: Array, c: Array) -> Array:
        np.matmul(x.reshape(-1, len(c)), c, out=partial.reshape(-1, c.shape[1]))
        np.einsum("ijr,ir->jr", partial, a, out=b)
        return b

    def with_torch(x: Array, a: Array, c: Array) -> torch.Tensor:
        fibres = torch.matmul(torch.from_numpy(x), torch.from_numpy(c), out=torch.from_numpy(partial))
        return torch.sum(fibres.mul_(torch.from_numpy(a)[:, None]), 0, out=torch.from_numpy(b))

    peers = {"NumPy": with_numpy, "PyTorch": with_torch, "Numba": lambda x, a, c: loops(x, a, c, b)}
    return Case([x, a, c], peers, tolerance=1e-10)
