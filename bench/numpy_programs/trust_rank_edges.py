"""Personalised PageRank on a weighted edge list with dangling nodes, iterated until it settles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, m = 60_000, 500_000
    src = np.sort(rng.integers(0, n, m))
    dst = (src + rng.geometric(0.002, m) * rng.choice([-1, 1], m)) % n
    seeds = rng.random(n) ** 8 + 1e-3
    return src, dst, rng.uniform(0.1, 1, m), seeds / seeds.sum()


def program(src: Array, dst: Array, weight: Array, seeds: Array, damping: float = 0.85, tol: float = 1e-10) -> Array:
    n = seeds.size
    strength = np.bincount(src, weights=weight, minlength=n)
    share = weight / strength[src]
    dangling = strength == 0
    rank = seeds.copy()
    while True:
        inflow = np.bincount(dst, weights=share * rank[src], minlength=n)
        new = damping * inflow + (1 - damping + damping * rank[dangling].sum()) * seeds
        if np.abs(new - rank).sum() < tol:
            return new
        rank = new


def for_numba(src: Array, dst: Array, weight: Array, seeds: Array, damping: float = 0.85, tol: float = 1e-10) -> Array:
    n, m = seeds.size, src.size
    strength = np.zeros(n)
    for e in range(m):
        strength[src[e]] += weight[e]
    share = np.empty(m)
    for e in prange(m):
        share[e] = weight[e] / strength[src[e]]
    dangling = np.flatnonzero(strength == 0)
    rank, inflow = seeds.copy(), np.zeros(n)
    change = 1.0
    while change >= tol:
        for e in range(m):
            inflow[dst[e]] += share[e] * rank[src[e]]
        restart = 1 - damping
        for v in dangling:
            restart += damping * rank[v]
        change = 0.0
        for i in range(n):
            new = damping * inflow[i] + restart * seeds[i]
            change += abs(new - rank[i])
            rank[i], inflow[i] = new, 0.0
    return rank
