"""One-dimensional electrostatic particle-in-cell run of a Langmuir wave with cloud-in-cell weights."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, length = 80_000, 4 * np.pi
    x = rng.uniform(0, length, n)
    return x, 0.1 * np.sin(0.5 * x) + 0.2 * rng.standard_normal(n), length, 128, 0.1, 25


def program(x: Array, v: Array, length: float, cells: int, dt: float, steps: int) -> Array:
    dx = length / cells
    energy = np.zeros(steps)
    for it in range(steps):
        s = x / dx
        left = np.floor(s).astype(int)
        w = s - left
        left %= cells
        right = (left + 1) % cells
        density = np.zeros(cells)
        np.add.at(density, left, 1 - w)
        np.add.at(density, right, w)
        rho = 1 - density * cells / len(x)
        field = (np.cumsum(rho) - 0.5 * rho) * dx
        field -= field.mean()
        v -= dt * ((1 - w) * field[left] + w * field[right])
        x += dt * v
        x %= length
        energy[it] = 0.5 * dx * np.sum(field**2)
    return energy


def for_numba(x: Array, v: Array, length: float, cells: int, dt: float, steps: int) -> Array:
    dx = length / cells
    n = len(x)
    energy = np.zeros(steps)
    field = np.empty(cells + 2)
    for it in range(steps):
        density = np.zeros(cells + 2)
        for p in range(n):
            s = x[p] / dx
            k = int(s)
            density[k] += 1 - (s - k)
            density[k + 1] += s - k
        density[0] += density[cells]
        density[1] += density[cells + 1]
        run = 0.0
        mean = 0.0
        for c in range(cells):
            rho = 1 - density[c] * cells / n
            run += rho
            field[c] = (run - 0.5 * rho) * dx
            mean += field[c] / cells
        for c in range(cells):
            field[c] -= mean
            energy[it] += 0.5 * dx * field[c] ** 2
        field[cells] = field[0]
        field[cells + 1] = field[1]
        for q in prange(n):
            pos = x[q] / dx
            j = int(pos)
            w = pos - j
            v[q] -= dt * ((1 - w) * field[j] + w * field[j + 1])
            new = x[q] + dt * v[q]
            x[q] = new - length * np.floor(new / length)
    return energy
