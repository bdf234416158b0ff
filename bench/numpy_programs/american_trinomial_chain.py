"""Prices a chain of American puts by backward induction on a shared trinomial tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return np.sort(rng.uniform(70, 130, 48)), 100.0, 0.04, 0.25, 1.0, 600


def program(strikes: Array, spot: float, rate: float, vol: float, expiry: float, steps: int) -> Array:
    dt = expiry / steps
    dx = vol * np.sqrt(3 * dt)
    tilt = (rate - 0.5 * vol**2) * dt / (2 * dx)
    disc = np.exp(-rate * dt)
    pu, pm, pd = disc * (1 / 6 + tilt), disc * 2 / 3, disc * (1 / 6 - tilt)
    payoff = np.maximum(strikes[:, None] - spot * np.exp(dx * np.arange(-steps, steps + 1)), 0.0)
    value = payoff
    for n in range(1, steps + 1):
        hold = pd * value[:, :-2] + pm * value[:, 1:-1] + pu * value[:, 2:]
        value = np.maximum(hold, payoff[:, n:-n])
    return value[:, 0]


def for_numba(strikes: Array, spot: float, rate: float, vol: float, expiry: float, steps: int) -> Array:
    dt = expiry / steps
    dx = vol * np.sqrt(3 * dt)
    tilt = (rate - 0.5 * vol**2) * dt / (2 * dx)
    disc = np.exp(-rate * dt)
    pu, pm, pd = disc * (1 / 6 + tilt), disc * 2 / 3, disc * (1 / 6 - tilt)
    levels = spot * np.exp(dx * np.arange(-steps, steps + 1))
    price = np.empty(len(strikes))
    for s in prange(len(strikes)):
        strike = strikes[s]
        value, new = np.empty(len(levels)), np.empty(len(levels))
        for j in range(len(levels)):
            value[j] = max(strike - levels[j], 0.0)
        for n in range(1, steps + 1):
            here = levels[n:]
            for j in range(2 * (steps - n) + 1):
                new[j] = max(pd * value[j] + pm * value[j + 1] + pu * value[j + 2], strike - here[j])
            value, new = new, value
        price[s] = value[0]
    return price
