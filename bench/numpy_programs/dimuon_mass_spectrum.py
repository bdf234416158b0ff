"""Weighted invariant-mass histogram, with errors and cumulative fraction, of events passing cuts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

MASS_RANGE = (20.0, 200.0)


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 1_000_000
    pt = 5 + rng.exponential(35, (n, 2))
    return pt, rng.normal(0, 1.5, (n, 2)), rng.uniform(-np.pi, np.pi, (n, 2)), rng.lognormal(0, 0.3, n)


def program(pt: Array, eta: Array, phi: Array, weight: Array, bins: int = 90) -> tuple[Array, Array, Array]:
    keep = (pt.min(axis=1) > 15.0) & np.all(np.abs(eta) < 2.4, axis=1)
    pt, eta, phi, w = pt[keep], eta[keep], phi[keep], weight[keep]
    mass = np.sqrt(2 * pt[:, 0] * pt[:, 1] * (np.cosh(eta[:, 0] - eta[:, 1]) - np.cos(phi[:, 0] - phi[:, 1])))
    counts, _ = np.histogram(mass, bins=bins, range=MASS_RANGE, weights=w)
    sumw2, _ = np.histogram(mass, bins=bins, range=MASS_RANGE, weights=w**2)
    return counts, np.sqrt(sumw2), np.cumsum(counts) / counts.sum()


def for_numba(pt: Array, eta: Array, phi: Array, weight: Array, bins: int = 90) -> tuple[Array, Array, Array]:
    lo, hi = MASS_RANGE
    n, chunks = len(weight), 32
    part = np.zeros((chunks, bins))
    part2 = np.zeros((chunks, bins))
    for c in prange(chunks):
        for e in range(c * n // chunks, (c + 1) * n // chunks):
            if min(pt[e, 0], pt[e, 1]) > 15.0 and abs(eta[e, 0]) < 2.4 and abs(eta[e, 1]) < 2.4:
                m = np.sqrt(2 * pt[e, 0] * pt[e, 1] * (np.cosh(eta[e, 0] - eta[e, 1]) - np.cos(phi[e, 0] - phi[e, 1])))
                if lo <= m <= hi:
                    b = min(int((m - lo) * bins / (hi - lo)), bins - 1)
                    part[c, b] += weight[e]
                    part2[c, b] += weight[e] ** 2
    counts = part.sum(axis=0)
    return counts, np.sqrt(part2.sum(axis=0)), np.cumsum(counts) / counts.sum()
