"""Daily degree-day snowpack and soil bucket model over many catchment cells."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any
MELT_FACTOR = 3.2
RECESSION = 0.04


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    days, cells = 730, 3000
    temp = 4 - 12 * np.cos(2 * np.pi * np.arange(days) / 365)[:, None] + rng.normal(0, 4, (days, cells))
    precip = rng.exponential(7, (days, cells)) * (rng.random((days, cells)) < 0.4)
    return temp, precip, rng.uniform(80, 250, cells)


def program(temp: Array, precip: Array, capacity: Array) -> tuple[Array, Array, Array]:
    days, cells = temp.shape
    snow = np.zeros(cells)
    soil = 0.5 * capacity
    snow_days = np.zeros(cells, dtype=int)
    discharge = np.empty(days)
    for d in range(days):
        cold = temp[d] < 0
        snow[cold] += precip[d, cold]
        warmth = np.maximum(temp[d], 0)
        melt = np.minimum(snow, MELT_FACTOR * warmth)
        snow -= melt
        soil += np.where(cold, 0, precip[d]) + melt - 0.15 * warmth * soil / capacity
        runoff = np.maximum(soil - capacity, 0)
        runoff += RECESSION * (soil - runoff)
        soil -= runoff
        snow_days += snow > 10
        discharge[d] = runoff.mean()
    return discharge, soil, snow_days


def for_numba(temp: Array, precip: Array, capacity: Array) -> tuple[Array, Array, Array]:
    days, cells = temp.shape
    snow = np.zeros(cells)
    soil = 0.5 * capacity
    snow_days = np.zeros(cells, dtype=np.int64)
    discharge = np.empty(days)
    for d in range(days):
        total = 0.0
        for c in range(cells):
            solid = precip[d, c] if temp[d, c] < 0 else 0.0
            warmth = max(temp[d, c], 0.0)
            pack = snow[c] + solid
            melt = min(pack, MELT_FACTOR * warmth)
            snow[c] = pack - melt
            water = soil[c] + precip[d, c] - solid + melt - 0.15 * warmth * soil[c] / capacity[c]
            runoff = max(water - capacity[c], 0.0)
            runoff += RECESSION * (water - runoff)
            soil[c] = water - runoff
            snow_days[c] += snow[c] > 10
            total += runoff
        discharge[d] = total / cells
    return discharge, soil, snow_days
