"""Kruskal's minimum spanning forest of an edge list, using union-find."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return 10_000, rng.integers(0, 10_000, (45_000, 2)), rng.random(45_000)


def program(n: int, edges: Array, cost: Array) -> tuple[Any, Array]:
    parent = np.arange(n)
    size = np.ones(n, dtype=np.int64)
    chosen = []
    total = 0.0
    for e in np.argsort(cost):
        a, b = edges[e, 0], edges[e, 1]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a == b:
            continue
        if size[a] < size[b]:
            a, b = b, a
        parent[b] = a
        size[a] += size[b]
        total += cost[e]
        chosen.append(e)
        if len(chosen) == n - 1:
            break
    return total, np.array(chosen)


for_numba = program
