"""Deposits particle masses on a periodic mesh and interpolates the density back to the particles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 400_000
    return rng.normal(0.5, 0.2, n) % 1.0, rng.normal(0.5, 0.3, n) % 1.0, rng.uniform(0.5, 2.0, n), 256


def cell_and_weight(x: Array, n: int) -> tuple[Array, Array, Array]:
    s = x * n
    left = np.floor(s).astype(np.int64)
    return left % n, (left + 1) % n, s - left


def program(x: Array, y: Array, mass: Array, n: int) -> tuple[Array, Array]:
    i0, i1, a = cell_and_weight(x, n)
    j0, j1, b = cell_and_weight(y, n)
    rho = np.zeros((n, n))
    np.add.at(rho, (i0, j0), mass * (1 - a) * (1 - b))
    np.add.at(rho, (i1, j0), mass * a * (1 - b))
    np.add.at(rho, (i0, j1), mass * (1 - a) * b)
    np.add.at(rho, (i1, j1), mass * a * b)
    rho /= rho.mean()
    local = (1 - b) * ((1 - a) * rho[i0, j0] + a * rho[i1, j0]) + b * ((1 - a) * rho[i0, j1] + a * rho[i1, j1])
    return rho, local


def for_numba(x: Array, y: Array, mass: Array, n: int) -> tuple[Array, Array]:
    rho = np.zeros((n, n))
    for p in range(len(x)):
        i, j = int(np.floor(x[p] * n)), int(np.floor(y[p] * n))
        a, b = x[p] * n - i, y[p] * n - j
        i0, i1, j0, j1 = i % n, (i + 1) % n, j % n, (j + 1) % n
        rho[i0, j0] += mass[p] * (1 - a) * (1 - b)
        rho[i1, j0] += mass[p] * a * (1 - b)
        rho[i0, j1] += mass[p] * (1 - a) * b
        rho[i1, j1] += mass[p] * a * b
    rho /= rho.mean()
    local = np.empty(len(x))
    for p in prange(len(x)):
        i, j = int(np.floor(x[p] * n)), int(np.floor(y[p] * n))
        a, b = x[p] * n - i, y[p] * n - j
        i0, i1, j0, j1 = i % n, (i + 1) % n, j % n, (j + 1) % n
        local[p] = (1 - b) * ((1 - a) * rho[i0, j0] + a * rho[i1, j0]) + b * ((1 - a) * rho[i0, j1] + a * rho[i1, j1])
    return rho, local
