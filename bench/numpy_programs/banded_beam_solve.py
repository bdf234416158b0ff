"""LDL^T factorisation of a banded stiffness matrix followed by forward and backward triangular solves."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, width = 2500, 8
    band = -rng.uniform(0.1, 1.0, (n, width + 1))  # band[i, d] holds A[i, i - d]
    band[:, 0] = 2 * width + rng.uniform(0, 1, n)
    return band, rng.uniform(1, 2, n)


def program(band: Array, load: Array) -> Array:
    n, width = band.shape[0], band.shape[1] - 1
    fac = band.copy()
    for i in range(n):
        first = max(0, i - width)
        for j in range(first, i + 1):
            s = fac[i, i - j]
            for k in range(first, j):
                s -= fac[i, i - k] * fac[j, j - k] * fac[k, 0]
            if j < i:
                fac[i, i - j] = s / fac[j, 0]
            else:
                fac[i, 0] = s
    x = load.copy()
    for i in range(n):
        for d in range(1, min(i, width) + 1):
            x[i] -= fac[i, d] * x[i - d]
    x /= fac[:, 0]
    for i in range(n - 1, -1, -1):
        for d in range(1, min(n - 1 - i, width) + 1):
            x[i] -= fac[i + d, d] * x[i + d]
    return x


for_numba = program
