"""Dijkstra's shortest travel times and predecessors on a CSR road graph, with a hand-written binary heap."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any

UNREACHED = 1e18


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    side = 90
    n = side * side
    targets = ((np.arange(n)[:, None] + np.array([1, -1, side, -side])) % n).ravel()
    return np.arange(0, 4 * n + 1, 4), targets, rng.uniform(0.5, 6.0, 4 * n), 17


def program(indptr: Array, targets: Array, minutes: Array, origin: int) -> tuple[Array, Array]:
    n = len(indptr) - 1
    dist = np.full(n, UNREACHED)
    previous = np.full(n, -1, dtype=np.int64)
    keys = np.empty(len(targets) + 1)
    items = np.empty(len(targets) + 1, dtype=np.int64)
    dist[origin] = 0.0
    keys[0], items[0] = 0.0, origin
    size = 1
    while size > 0:
        d, u = keys[0], items[0]
        size -= 1
        hole = 0
        while 2 * hole + 1 < size:
            child = 2 * hole + 1
            if child + 1 < size and keys[child + 1] < keys[child]:
                child += 1
            if keys[child] >= keys[size]:
                break
            keys[hole], items[hole] = keys[child], items[child]
            hole = child
        keys[hole], items[hole] = keys[size], items[size]
        if d > dist[u]:
            continue
        for e in range(indptr[u], indptr[u + 1]):
            v, arrival = targets[e], d + minutes[e]
            if arrival < dist[v]:
                dist[v], previous[v] = arrival, u
                hole = size
                size += 1
                while hole > 0 and keys[(hole - 1) // 2] > arrival:
                    parent = (hole - 1) // 2
                    keys[hole], items[hole] = keys[parent], items[parent]
                    hole = parent
                keys[hole], items[hole] = arrival, v
    return dist, previous


for_numba = program
