"""Far-field gain pattern in decibels of a steered planar antenna array with complex weights."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    xy = rng.uniform(-3, 3, (96, 2))
    weights = rng.uniform(0.5, 1, 96) * np.exp(-2j * np.pi * (xy @ np.array([0.3, 0.1])))
    return xy, weights, np.linspace(0, 1.5, 90), np.linspace(0, 2 * np.pi, 180, endpoint=False)


def program(xy: Array, weights: Array, theta: Array, phi: Array, floor_db: float = -60.0) -> Array:
    u = np.outer(np.sin(theta), np.cos(phi))
    v = np.outer(np.sin(theta), np.sin(phi))
    steering = np.exp(2j * np.pi * (u[..., None] * xy[:, 0] + v[..., None] * xy[:, 1]))
    field = (steering @ weights) * np.cos(theta)[:, None]
    power = (field * field.conj()).real
    return np.maximum(10 * np.log10(power / np.abs(weights).sum() ** 2), floor_db)


def for_numba(xy: Array, weights: Array, theta: Array, phi: Array, floor_db: float = -60.0) -> Array:
    gain = np.empty((len(theta), len(phi)))
    ideal = np.abs(weights).sum() ** 2
    for i in prange(len(theta)):
        k, element = 2 * np.pi * np.sin(theta[i]), np.cos(theta[i]) ** 2
        for j in range(len(phi)):
            u, v = k * np.cos(phi[j]), k * np.sin(phi[j])
            field = 0j
            for e in range(len(weights)):
                angle = u * xy[e, 0] + v * xy[e, 1]
                field += weights[e] * complex(np.cos(angle), np.sin(angle))
            gain[i, j] = max(10 * np.log10((field.real**2 + field.imag**2) * element / ideal), floor_db)
    return gain
