"""Groundwater head under recharge, advanced in place by alternating-direction implicit tridiagonal sweeps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shape = (240, 260)
    return rng.uniform(48, 52, shape), rng.uniform(0.5, 2.0, shape), rng.uniform(0, 0.01, shape), 12


def half_step(h: Array, r: Array, recharge: Array) -> None:
    """Implicit along axis 0, explicit along axis 1; the edges are held fixed."""
    n = h.shape[0]
    r = r[:, 1:-1]
    rhs = h[:, 1:-1] + r * (h[:, 2:] - 2 * h[:, 1:-1] + h[:, :-2]) + recharge[:, 1:-1]
    e = np.zeros_like(rhs)
    rhs[0] = h[0, 1:-1]
    for i in range(1, n - 1):
        pivot = 1 + r[i] * (2 - e[i - 1])
        e[i] = r[i] / pivot
        rhs[i] = (rhs[i] + r[i] * rhs[i - 1]) / pivot
    for i in range(n - 2, 0, -1):
        h[i, 1:-1] = rhs[i] + e[i] * h[i + 1, 1:-1]


def program(head: Array, r: Array, recharge: Array, steps: int) -> None:
    for _ in range(steps):
        half_step(head, r, recharge)
        half_step(head.T, r.T, recharge.T)


def for_numba(head: Array, r: Array, recharge: Array, steps: int) -> None:
    n, m = head.shape
    e, f = np.empty((n, m)), np.empty((n, m))
    for _ in range(steps):
        for j in range(m):
            e[0, j], f[0, j] = 0.0, head[0, j]
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                rhs = head[i, j] + r[i, j] * (head[i, j + 1] - 2 * head[i, j] + head[i, j - 1]) + recharge[i, j]
                inv = 1 / (1 + r[i, j] * (2 - e[i - 1, j]))
                e[i, j] = r[i, j] * inv
                f[i, j] = (rhs + r[i, j] * f[i - 1, j]) * inv
        for i in range(n - 2, 0, -1):
            for j in range(1, m - 1):
                head[i, j] = f[i, j] + e[i, j] * head[i + 1, j]
        for i in prange(1, n - 1):
            e[i, 0], f[i, 0] = 0.0, head[i, 0]
            for j in range(1, m - 1):
                rhs = head[i, j] + r[i, j] * (head[i + 1, j] - 2 * head[i, j] + head[i - 1, j]) + recharge[i, j]
                inv = 1 / (1 + r[i, j] * (2 - e[i, j - 1]))
                e[i, j] = r[i, j] * inv
                f[i, j] = (rhs + r[i, j] * f[i, j - 1]) * inv
        for i in prange(1, n - 1):
            for j in range(m - 2, 0, -1):
                head[i, j] = f[i, j] + e[i, j] * head[i, j + 1]
