"""Steps atmospheric columns in place under grey long-wave radiation, with downward and upward sweeps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

SIGMA = 5.670374e-8
HEAT_CAPACITY = 1004.0 * 2500.0 / 9.81


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shape = (40, 72, 96)
    temp = np.linspace(210, 288, 40)[:, None, None] + rng.normal(0, 2, shape)
    return temp, rng.uniform(0.02, 0.15, shape), rng.uniform(275, 303, shape[1:]), 1800.0, 10


def program(temp: Array, tau: Array, surface: Array, dt: float, steps: int) -> Array:
    nlev, nlat, nlon = temp.shape
    trans = np.exp(-1.66 * tau)
    up = np.zeros((nlev + 1, nlat, nlon))
    down = np.zeros((nlev + 1, nlat, nlon))
    for _ in range(steps):
        emitted = SIGMA * temp**4 * (1 - trans)
        for k in range(nlev):
            down[k + 1] = down[k] * trans[k] + emitted[k]
        up[-1] = 0.98 * SIGMA * surface**4 + 0.02 * down[-1]
        for k in reversed(range(nlev)):
            up[k] = up[k + 1] * trans[k] + emitted[k]
        net = up - down
        temp += dt / HEAT_CAPACITY * (net[1:] - net[:-1])
    return up[0].copy()


def for_numba(temp: Array, tau: Array, surface: Array, dt: float, steps: int) -> Array:
    nlev, nlat, nlon = temp.shape
    outgoing = np.zeros((nlat, nlon))
    rate = dt / HEAT_CAPACITY
    for j in prange(nlat):
        trans, emitted = np.empty((nlev, nlon)), np.empty((nlev, nlon))
        down, up = np.zeros((nlev + 1, nlon)), np.zeros(nlon)
        for k in range(nlev):
            for i in range(nlon):
                trans[k, i] = np.exp(-1.66 * tau[k, j, i])
        for _ in range(steps):
            for k in range(nlev):
                for i in range(nlon):
                    emitted[k, i] = SIGMA * temp[k, j, i] ** 4 * (1 - trans[k, i])
                    down[k + 1, i] = down[k, i] * trans[k, i] + emitted[k, i]
            for i in range(nlon):
                up[i] = 0.98 * SIGMA * surface[j, i] ** 4 + 0.02 * down[nlev, i]
            for k in range(nlev - 1, -1, -1):
                for i in range(nlon):
                    above = up[i] * trans[k, i] + emitted[k, i]
                    temp[k, j, i] += rate * ((up[i] - down[k + 1, i]) - (above - down[k, i]))
                    up[i] = above
        for i in range(nlon):
            outgoing[j, i] = up[i]
    return outgoing
