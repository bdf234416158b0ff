import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(fine: Array, coarse: Array, rows: Array) -> Array:
    two, four = np.float32(2), np.float32(4)
    for z in prange(coarse.shape[0]):
        a, b, c, row = fine[2 * z], fine[2 * z + 1], fine[2 * z + 2], rows[z]
        for y in range(coarse.shape[1]):
            i, j, k = 2 * y, 2 * y + 1, 2 * y + 2
            for x in range(fine.shape[2]):
                corners = a[i, x] + a[k, x] + c[i, x] + c[k, x]
                row[x] = corners + two * (a[j, x] + c[j, x] + b[i, x] + b[k, x]) + four * b[j, x]
            for x in range(coarse.shape[2]):
                coarse[z, y, x] = (row[2 * x] + two * row[2 * x + 1] + row[2 * x + 2]) * np.float32(1 / 64)
    return coarse


def case() -> Case:
    coarse, rows = np.empty((95, 95, 95), np.float32), np.empty((95, 191), np.float32)
    taps = torch.tensor([0.25, 0.5, 0.25])
    weight = torch.einsum("a,b,c->abc", taps, taps, taps)[None, None]
    peers = {
        "Numba": lambda fine: loops(fine, coarse, rows),
        "PyTorch": lambda fine: torch.nn.functional.conv3d(torch.from_numpy(fine)[None], weight, stride=2)[0],
    }
    return Case([uniform(191, 191, 191)], peers)
