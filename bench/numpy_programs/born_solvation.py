"""Generalised Born solvation energy of a molecule, with radii from pairwise descreening."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any
COULOMB = 332.0637


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 1000
    return rng.uniform(0, 30, (n, 3)), rng.normal(0, 0.4, n), rng.uniform(1.2, 1.9, n)


def program(xyz: Array, charge: Array, radius: Array, eps_water: float = 78.5) -> tuple[Any, Array]:
    r2 = ((xyz[:, None, :] - xyz[None, :, :]) ** 2).sum(axis=-1)
    contact = (radius[:, None] + radius) ** 2
    screen = radius**3 / (3 * np.maximum(r2, contact) ** 2)
    np.fill_diagonal(screen, 0.0)
    born = 1 / np.clip(1 / radius - screen.sum(axis=1), 1 / 30, None)
    bb = np.outer(born, born)
    f_gb = np.sqrt(r2 + bb * np.exp(-r2 / (4 * bb)))
    energy = -0.5 * COULOMB * (1 - 1 / eps_water) * np.sum(np.outer(charge, charge) / f_gb)
    return energy, born


def for_numba(xyz: Array, charge: Array, radius: Array, eps_water: float = 78.5) -> tuple[Any, Array]:
    n = len(charge)
    x, y, z = xyz[:, 0].copy(), xyz[:, 1].copy(), xyz[:, 2].copy()
    born = np.empty(n)
    for i in prange(n):
        s = 0.0
        for j in range(n):
            r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
            if j != i:
                s += radius[j] ** 3 / (3 * max(r2, (radius[i] + radius[j]) ** 2) ** 2)
        born[i] = 1 / max(1 / radius[i] - s, 1 / 30)
    total = 0.0
    for i in prange(n):
        s = 0.0
        for j in range(n):
            r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
            bb = born[i] * born[j]
            s += charge[j] / np.sqrt(r2 + bb * np.exp(-r2 / (4 * bb)))
        total += charge[i] * s
    return -0.5 * COULOMB * (1 - 1 / eps_water) * total, born
