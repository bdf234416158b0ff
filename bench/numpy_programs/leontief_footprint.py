"""Carbon footprint by supply-chain tier from an input-output table, as chains of matrix-vector products."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 2200
    return rng.random((n, n)), rng.uniform(500, 1500, n), rng.uniform(10, 900, n), rng.uniform(0, 300, n)


def program(flows: Array, final: Array, emissions: Array, basket: Array) -> tuple[Array, Array, Array]:
    output = flows.sum(axis=1) + final
    a = flows / output
    intensity = emissions / output
    tier1 = a @ basket
    tier2 = a @ tier1
    tier3 = a @ tier2
    embodied = intensity + (intensity + (intensity + intensity @ a) @ a) @ a
    by_tier = np.array([intensity @ basket, intensity @ tier1, intensity @ tier2, intensity @ tier3])
    return by_tier, embodied * basket, intensity * (basket + tier1 + tier2 + tier3)


def for_numba(flows: Array, final: Array, emissions: Array, basket: Array) -> tuple[Array, Array, Array]:
    n = len(final)
    output = np.empty(n)
    for i in prange(n):
        s = 0.0
        for j in range(n):
            s += flows[i, j]
        output[i] = s + final[i]
    intensity = emissions / output
    tier1 = flows @ (basket / output)
    tier2 = flows @ (tier1 / output)
    tier3 = flows @ (tier2 / output)
    embodied = intensity.copy()
    for _ in range(3):
        embodied = intensity + (embodied @ flows) / output
    by_tier = np.array([intensity @ basket, intensity @ tier1, intensity @ tier2, intensity @ tier3])
    return by_tier, embodied * basket, intensity * (basket + tier1 + tier2 + tier3)
