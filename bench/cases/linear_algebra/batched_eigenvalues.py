from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

SWEEPS = 5


@jit
def rotate(m: Array, p: int, q: int) -> None:
    off, gap = m[p, q], m[q, q] - m[p, p]
    if off == 0:
        return
    t = (-2 * off if gap < 0 else 2 * off) / (abs(gap) + np.sqrt(gap * gap + 4 * off * off))
    c = 1 / np.sqrt(1 + t * t)
    s = t * c
    m[p, p] -= t * off
    m[q, q] += t * off
    m[p, q] = m[q, p] = 0
    for r in range(4):
        if r != p and r != q:
            x, y = m[r, p], m[r, q]
            m[r, p] = m[p, r] = c * x - s * y
            m[r, q] = m[q, r] = s * x + c * y


@parallel_jit
def loops(a: Array, w: Array) -> Array:
    for b in prange(len(a)):
        m = np.empty((4, 4))
        for i in range(4):
            for j in range(4):
                m[i, j] = a[b, i, j]
        for _ in range(SWEEPS):
            for p in range(3):
                for q in range(p + 1, 4):
                    rotate(m, p, q)
        for i in range(4):
            w[b, i] = m[i, i]
        for i in range(3):
            for j in range(i + 1, 4):
                w[b, i], w[b, j] = min(w[b, i], w[b, j]), max(w[b, i], w[b, j])
    return w


def case() -> Case:
    batch = 10000
    half = uniform(batch, 4, 4, dtype=np.float64)
    w = np.empty((batch, 4))
    peers: dict[str, Callable[..., Any]] = {
        "NumPy": np.linalg.eigvalsh,
        "PyTorch": lambda a: torch.linalg.eigvalsh(torch.from_numpy(a), out=torch.from_numpy(w)),
        "Numba": lambda a: loops(a, w),
    }
    return Case([half + half.transpose(0, 2, 1)], peers, tolerance=1e-10)
