"""Hub and authority scores of a weighted citation graph, and the ten top authorities."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, m = 40_000, 300_000
    return n, rng.integers(0, n, m), (n * rng.random(m) ** 2).astype(np.int64), rng.uniform(0.5, 2, m)


def program(n: int, src: Array, dst: Array, weight: Array, rounds: int = 25) -> tuple[Array, Array, Array]:
    keep = src != dst
    src, dst, weight = src[keep], dst[keep], weight[keep]
    hub = np.ones(n) / np.sqrt(n)
    for _ in range(rounds):
        authority = np.bincount(dst, weights=weight * hub[src], minlength=n)
        authority = authority / np.linalg.norm(authority)
        hub = np.bincount(src, weights=weight * authority[dst], minlength=n)
        hub = hub / np.linalg.norm(hub)
    return hub, authority, np.argsort(authority)[::-1][:10]


def for_numba(n: int, src: Array, dst: Array, weight: Array, rounds: int = 25) -> tuple[Array, Array, Array]:
    hub = np.ones(n) / np.sqrt(n)
    authority = np.zeros(n)
    for _ in range(rounds):
        authority[:] = 0.0
        for e in range(len(src)):
            if src[e] != dst[e]:
                authority[dst[e]] += weight[e] * hub[src[e]]
        authority *= 1 / np.linalg.norm(authority)
        hub[:] = 0.0
        for e in range(len(src)):
            if src[e] != dst[e]:
                hub[src[e]] += weight[e] * authority[dst[e]]
        hub *= 1 / np.linalg.norm(hub)
    return hub, authority, np.argsort(authority)[::-1][:10]
