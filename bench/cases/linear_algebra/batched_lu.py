import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(a: Array, lu: Array, pivots: Array) -> tuple[Array, Array]:
    n = a.shape[1]
    for b in prange(a.shape[0]):
        m = lu[b]
        for i in range(n):
            for j in range(n):
                m[i, j] = a[b, i, j]
        for k in range(n):
            p = k
            for i in range(k + 1, n):
                if abs(m[i, k]) > abs(m[p, k]):
                    p = i
            pivots[b, k] = p
            for j in range(n):
                m[k, j], m[p, j] = m[p, j], m[k, j]
            top = m[k, k + 1 :]
            for i in range(k + 1, n):
                factor = m[i, k] / m[k, k]
                m[i, k] = factor
                row = m[i, k + 1 :]
                for j in range(row.size):
                    row[j] -= factor * top[j]
    return lu, pivots


def lapack(a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = torch.linalg.lu_factor_ex(torch.from_numpy(a))
    return lu.numpy(), pivots.numpy() - 1


def case() -> Case:
    a = uniform(600, 32, 32, dtype=np.float64)
    lu, pivots = np.empty_like(a), np.empty(a.shape[:2], np.int32)
    return Case([a], {"PyTorch": lapack, "Numba": lambda a: loops(a, lu, pivots)}, tolerance=1e-10)
