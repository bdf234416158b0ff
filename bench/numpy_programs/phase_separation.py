"""Early Cahn-Hilliard evolution of a binary alloy on a periodic grid, with its free energy history."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return 0.2 * rng.standard_normal((192, 192)), 0.5, 0.01, 200


def laplacian(a: Array) -> Array:
    return np.roll(a, 1, axis=0) + np.roll(a, -1, axis=0) + np.roll(a, 1, axis=1) + np.roll(a, -1, axis=1) - 4 * a


def program(c: Array, kappa: float, dt: float, steps: int) -> tuple[Array, Array]:
    history = []
    for step in range(steps):
        mu = c * (c**2 - 1) - kappa * laplacian(c)
        c = c + dt * laplacian(mu)
        if step % 20 == 0:
            history.append(np.mean(0.25 * (c**2 - 1) ** 2 - 0.5 * kappa * c * laplacian(c)))
    return c, np.array(history)


def for_numba(c: Array, kappa: float, dt: float, steps: int) -> tuple[Array, Array]:
    n, m = c.shape
    p = np.zeros((n + 2, m + 2))
    mu = np.zeros((n + 2, m + 2))
    p[1:-1, 1:-1] = c
    history = np.empty((steps + 19) // 20)
    for step in range(steps + 1):
        for j in range(m + 2):
            p[0, j], p[n + 1, j] = p[n, j], p[1, j]
        for i in range(n + 2):
            p[i, 0], p[i, m + 1] = p[i, m], p[i, 1]
        if step % 20 == 1:
            e = 0.0
            for i in range(n):
                for j in range(m):
                    v = p[i + 1, j + 1]
                    lap = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2] - 4 * v
                    e += 0.25 * (v * v - 1) ** 2 - 0.5 * kappa * v * lap
            history[step // 20] = e / (n * m)
        if step == steps:
            break
        for i in prange(n):
            for j in range(m):
                v = p[i + 1, j + 1]
                lap = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2] - 4 * v
                mu[i + 1, j + 1] = v * (v * v - 1) - kappa * lap
        for j in range(m + 2):
            mu[0, j], mu[n + 1, j] = mu[n, j], mu[1, j]
        for i in range(n + 2):
            mu[i, 0], mu[i, m + 1] = mu[i, m], mu[i, 1]
        for i in prange(n):
            for j in range(m):
                lap = mu[i, j + 1] + mu[i + 2, j + 1] + mu[i + 1, j] + mu[i + 1, j + 2] - 4 * mu[i + 1, j + 1]
                p[i + 1, j + 1] += dt * lap
    return p[1:-1, 1:-1].copy(), history
