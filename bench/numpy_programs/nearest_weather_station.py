"""Nearest station by great-circle distance and inverse-distance-weighted rainfall for many sites."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

EARTH_RADIUS_KM = 6371.0


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, m = 4000, 400
    sites = rng.uniform(35, 60, n), rng.uniform(-10, 30, n)
    return (*sites, rng.uniform(35, 60, m), rng.uniform(-10, 30, m), rng.gamma(2, 3, m))


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    lat1, lon1, lat2, lon2 = np.radians(lat1), np.radians(lon1), np.radians(lat2), np.radians(lon2)
    h = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(h))


def program(lat: Array, lon: Array, slat: Array, slon: Array, rain: Array) -> tuple[Array, Array, Array]:
    dist = haversine(lat[:, None], lon[:, None], slat, slon)
    nearest = dist.argmin(axis=1)
    w = 1 / (1 + dist**2)
    return nearest, dist[np.arange(len(lat)), nearest], (w * rain).sum(axis=1) / w.sum(axis=1)


def for_numba(lat: Array, lon: Array, slat: Array, slon: Array, rain: Array) -> tuple[Array, Array, Array]:
    n = len(lat)
    phi, lam = np.radians(slat), np.radians(slon)
    cosphi = np.cos(phi)
    nearest, closest, estimate = np.empty(n, np.int64), np.empty(n), np.empty(n)
    for i in prange(n):
        p, q = np.radians(lat[i]), np.radians(lon[i])
        cosp = np.cos(p)
        best, arg, num, den = 1e30, 0, 0.0, 0.0
        for j in range(len(phi)):
            h = np.sin((phi[j] - p) / 2) ** 2 + cosp * cosphi[j] * np.sin((lam[j] - q) / 2) ** 2
            d = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(h))
            if d < best:
                best, arg = d, j
            w = 1 / (1 + d * d)
            num += w * rain[j]
            den += w
        nearest[i], closest[i], estimate[i] = arg, best, num / den
    return nearest, closest, estimate
