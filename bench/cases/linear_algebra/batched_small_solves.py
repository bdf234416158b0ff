import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, rhs: Array, x: Array) -> Array:
    for block in prange((len(a) + 255) // 256):
        m = np.empty((6, 7), np.float32)
        for b in range(block * 256, min(len(a), block * 256 + 256)):
            for i in range(6):
                for j in range(6):
                    m[i, j] = a[b, i, j]
                m[i, 6] = rhs[b, i]
            for k in range(6):
                for i in range(k + 1, 6):
                    factor = m[i, k] / m[k, k]
                    for j in range(k + 1, 7):
                        m[i, j] -= factor * m[k, j]
            for i in range(5, -1, -1):
                total = m[i, 6]
                for j in range(i + 1, 6):
                    total -= m[i, j] * x[b, j]
                x[b, i] = total / m[i, i]
    return x


def case() -> Case:
    count = 30000
    x = np.empty((count, 6), np.float32)
    peers = {
        "Numba": lambda a, rhs: loops(a, rhs, x),
        "PyTorch": lambda a, rhs: torch.linalg.solve_ex(torch.from_numpy(a), torch.from_numpy(rhs))[0],
    }
    return Case([uniform(count, 6, 6) + 7 * np.eye(6, dtype=np.float32), uniform(count, 6)], peers)
