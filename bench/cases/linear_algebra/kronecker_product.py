import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, b: Array, k: Array) -> None:
    for i in prange(a.shape[0]):
        for p in range(b.shape[0]):
            for j in range(a.shape[1]):
                scale = a[i, j]
                for q in range(b.shape[1]):
                    k[i, p, j, q] = scale * b[p, q]


def case() -> Case:
    k = np.empty((40 * 30, 36 * 48))
    blocks = k.reshape(40, 30, 36, 48)

    def numba_loops(a: Array, b: Array) -> Array:
        loops(a, b, blocks)
        return k

    peers = {
        "Numba": numba_loops,
        "PyTorch": lambda a, b: torch.kron(torch.from_numpy(a), torch.from_numpy(b), out=torch.from_numpy(k)),
    }
    return Case([uniform(40, 36, dtype=np.float64), uniform(30, 48, dtype=np.float64)], peers, tolerance=1e-12)
