"""Dynamic time warping of two series inside a band, with the optimal path traced back."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any

BIG = 1e30


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    t = np.linspace(0, 30, 900)
    return np.sin(t) + rng.normal(0, 0.1, 900), np.sin(t + np.sin(0.3 * t)) + rng.normal(0, 0.1, 900), 60


def program(a: Array, b: Array, band: int) -> tuple[Any, Array]:
    n, m = len(a), len(b)
    cost = np.full((n + 1, m + 1), BIG)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + min(cost[i - 1, j - 1], cost[i - 1, j], cost[i, j - 1])
    path = np.empty((n + m, 2), dtype=np.int64)
    i, j, length = n, m, 0
    while i > 0 and j > 0:
        path[length, 0] = i - 1
        path[length, 1] = j - 1
        length += 1
        diagonal, up, left = cost[i - 1, j - 1], cost[i - 1, j], cost[i, j - 1]
        if diagonal <= up and diagonal <= left:
            i -= 1
            j -= 1
        elif up <= left:
            i -= 1
        else:
            j -= 1
    return np.sqrt(cost[n, m]), path[:length][::-1].copy()


for_numba = program
