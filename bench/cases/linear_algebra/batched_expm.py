import numpy as np
import scipy.linalg
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform

DEGREE = 10
SQUARINGS = 4


@parallel_jit
def loops(a: Array, e: Array) -> Array:
    batch, n, _ = a.shape
    for b in prange(batch):
        t = a[b].copy()
        for term in range(DEGREE, 0, -1):
            if term < DEGREE:
                np.dot(a[b], e[b], t)
            scale = 1 / (term << SQUARINGS)
            for i in range(n):
                for j in range(n):
                    e[b, i, j] = t[i, j] * scale
                e[b, i, i] += 1
        for _ in range(SQUARINGS // 2):
            np.dot(e[b], e[b], t)
            np.dot(t, t, e[b])
    return e


def case() -> Case:
    a = uniform(400, 20, 20, dtype=np.float64, low=-0.3, high=0.3)
    e = np.empty_like(a)
    peers = {
        "SciPy": scipy.linalg.expm,
        "PyTorch": lambda a: torch.linalg.matrix_exp(torch.from_numpy(a)),
        "Numba": lambda a: loops(a, e),
    }
    return Case([a], peers, tolerance=1e-10)
