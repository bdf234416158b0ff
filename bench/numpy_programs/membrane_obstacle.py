"""Height of a loaded membrane resting on an obstacle, by projected Jacobi iteration until converged."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 160
    y, x = np.meshgrid(np.linspace(-1, 1, n), np.linspace(-1, 1, n))
    obstacle = 0.5 + 0.45 * np.cos(7 * x) * np.cos(6 * y) + rng.uniform(0, 0.01, (n, n))
    return obstacle, 0.002, 2e-5


def program(obstacle: Array, load: float, tol: float, max_iter: int = 3000) -> tuple[Array, int]:
    u = np.ones_like(obstacle)
    change = 1.0
    iterations = 0
    while change > tol and iterations < max_iter:
        previous = u.copy()
        average = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - load)
        u[1:-1, 1:-1] = np.maximum(average, obstacle[1:-1, 1:-1])
        change = np.abs(u - previous).max()
        iterations += 1
    return u, iterations


def for_numba(obstacle: Array, load: float, tol: float, max_iter: int = 3000) -> tuple[Array, int]:
    n, m = obstacle.shape
    u, new = np.ones((n, m)), np.ones((n, m))
    row_change = np.zeros(n)
    change = 1.0
    iterations = 0
    while change > tol and iterations < max_iter:
        for i in prange(1, n - 1):
            worst = 0.0
            for j in range(1, m - 1):
                value = max(0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - load), obstacle[i, j])
                new[i, j] = value
                worst = max(worst, abs(value - u[i, j]))
            row_change[i] = worst
        change = 0.0
        for i in range(n):
            change = max(change, row_change[i])
        u, new = new, u
        iterations += 1
    return u, iterations
