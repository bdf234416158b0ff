"""Radial velocity of a star with several planets, solving Kepler's equation by Newton iteration."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    k = 4
    period, ecc = rng.uniform(3, 400, k), rng.uniform(0.05, 0.7, k)
    planets = np.column_stack([period, ecc, rng.uniform(0, 6.28, k), rng.uniform(0, 50, k), rng.uniform(2, 60, k)])
    return np.sort(rng.uniform(0, 3000, 5000)), planets, 1500.0


def eccentric_anomaly(mean: float, ecc: float, tol: float = 1e-12) -> float:
    e = mean + ecc * np.sin(mean)
    for _ in range(50):
        step = (e - ecc * np.sin(e) - mean) / (1 - ecc * np.cos(e))
        e -= step
        if abs(step) < tol:
            break
    return float(e)


def program(times: Array, planets: Array, systemic: float) -> Array:
    velocity = np.full(len(times), systemic)
    for period, ecc, omega, t0, amplitude in planets:
        for i, t in enumerate(times):
            e = eccentric_anomaly(2 * np.pi * ((t - t0) / period % 1.0), ecc)
            true = 2 * np.arctan2(np.sqrt(1 + ecc) * np.sin(e / 2), np.sqrt(1 - ecc) * np.cos(e / 2))
            velocity[i] += amplitude * (np.cos(true + omega) + ecc * np.cos(omega))
    return velocity


def for_numba(times: Array, planets: Array, systemic: float) -> Array:
    velocity = np.full(len(times), systemic)
    for p in range(len(planets)):
        period, ecc, omega, t0, amplitude = planets[p, 0], planets[p, 1], planets[p, 2], planets[p, 3], planets[p, 4]
        plus, minus, offset = np.sqrt(1 + ecc), np.sqrt(1 - ecc), ecc * np.cos(omega)
        for i in prange(len(times)):
            mean = 2 * np.pi * ((times[i] - t0) / period % 1.0)
            e = mean + ecc * np.sin(mean)
            for _ in range(50):
                step = (e - ecc * np.sin(e) - mean) / (1 - ecc * np.cos(e))
                e -= step
                if abs(step) < 1e-12:
                    break
            true = 2 * np.arctan2(plus * np.sin(e / 2), minus * np.cos(e / 2))
            velocity[i] += amplitude * (np.cos(true + omega) + offset)
    return velocity
