"""Yukawa forces and total energy of charged colloids in a periodic box with a cutoff."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    sites = np.indices((10, 10, 10)).reshape(3, -1).T
    pos = np.ascontiguousarray(sites + rng.uniform(0.2, 0.8, sites.shape))
    return pos, rng.uniform(0.5, 1.5, len(pos)), 10.0, 1.2, 4.0


def program(pos: Array, charge: Array, box: float, kappa: float, cutoff: float) -> tuple[Array, float]:
    d = pos[:, None, :] - pos[None, :, :]
    d -= box * np.round(d / box)
    r = np.linalg.norm(d, axis=-1)
    np.fill_diagonal(r, 2 * cutoff)
    pair = np.outer(charge, charge) * np.exp(-kappa * r) / r
    pair[r > cutoff] = 0.0
    forces = np.sum((pair * (kappa + 1 / r) / r)[:, :, None] * d, axis=1)
    return forces, 0.5 * pair.sum()


def for_numba(pos: Array, charge: Array, box: float, kappa: float, cutoff: float) -> tuple[Array, float]:
    n = len(pos)
    forces = np.empty((n, 3))
    energy = 0.0
    for i in prange(n):
        fx = fy = fz = e = 0.0
        for j in range(n):
            dx, dy, dz = pos[i, 0] - pos[j, 0], pos[i, 1] - pos[j, 1], pos[i, 2] - pos[j, 2]
            dx -= box * np.rint(dx / box)
            dy -= box * np.rint(dy / box)
            dz -= box * np.rint(dz / box)
            r2 = dx * dx + dy * dy + dz * dz
            if r2 <= cutoff * cutoff and j != i:
                r = np.sqrt(r2)
                pair = charge[i] * charge[j] * np.exp(-kappa * r) / r
                f = pair * (kappa + 1 / r) / r
                fx += f * dx
                fy += f * dy
                fz += f * dz
                e += pair
        forces[i, 0], forces[i, 1], forces[i, 2] = fx, fy, fz
        energy += e
    return forces, 0.5 * energy
