"""Upwind flux-form advection tendency of humidity on a staggered 3-D grid, with saturation removal."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

EPSILON = 0.622
TAU = 600.0


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    nz, ny, nx = 48, 128, 160
    q = rng.uniform(0.001, 0.015, (nz, ny, nx))
    temp = np.linspace(300.0, 230.0, nz)[:, None, None] + rng.normal(0, 2, (nz, ny, nx))
    u = rng.normal(5, 8, (nz, ny, nx + 1))
    v = rng.normal(0, 8, (nz, ny + 1, nx))
    w = rng.normal(0, 0.3, (nz + 1, ny, nx))
    return q, temp, u, v, w, np.linspace(1000e2, 250e2, nz), 2000.0, 250.0


def upwind(vel: Array, behind: Array, ahead: Array) -> Array:
    return vel * np.where(vel > 0, behind, ahead)


def saturation(temp: Array, p: Array) -> Array:
    es = 611.2 * np.exp(17.67 * (temp - 273.15) / (temp - 29.65))
    return EPSILON * es / (p - es)


def program(q: Array, temp: Array, u: Array, v: Array, w: Array, p: Array, dx: float, dz: float) -> Array:
    fx = upwind(u[1:-1, 1:-1, 1:-1], q[1:-1, 1:-1, :-1], q[1:-1, 1:-1, 1:])
    fy = upwind(v[1:-1, 1:-1, 1:-1], q[1:-1, :-1, 1:-1], q[1:-1, 1:, 1:-1])
    fz = upwind(w[1:-1, 1:-1, 1:-1], q[:-1, 1:-1, 1:-1], q[1:, 1:-1, 1:-1])
    tend = np.zeros_like(q)
    tend[1:-1, 1:-1, 1:-1] = -(np.diff(fx, axis=2) + np.diff(fy, axis=1)) / dx - np.diff(fz, axis=0) / dz
    tend -= np.maximum(q - saturation(temp, p[:, None, None]), 0.0) / TAU
    return tend


def for_numba(q: Array, temp: Array, u: Array, v: Array, w: Array, p: Array, dx: float, dz: float) -> Array:
    nz, ny, nx = q.shape
    tend = np.empty_like(q)
    for k in prange(nz):
        for j in range(ny):
            for i in range(nx):
                t = temp[k, j, i]
                es = 611.2 * np.exp(17.67 * (t - 273.15) / (t - 29.65))
                tend[k, j, i] = -max(q[k, j, i] - EPSILON * es / (p[k] - es), 0.0) / TAU
    for k in prange(1, nz - 1):
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                c = q[k, j, i]
                west = max(u[k, j, i], 0.0) * q[k, j, i - 1] + min(u[k, j, i], 0.0) * c
                east = max(u[k, j, i + 1], 0.0) * c + min(u[k, j, i + 1], 0.0) * q[k, j, i + 1]
                south = max(v[k, j, i], 0.0) * q[k, j - 1, i] + min(v[k, j, i], 0.0) * c
                north = max(v[k, j + 1, i], 0.0) * c + min(v[k, j + 1, i], 0.0) * q[k, j + 1, i]
                down = max(w[k, j, i], 0.0) * q[k - 1, j, i] + min(w[k, j, i], 0.0) * c
                up = max(w[k + 1, j, i], 0.0) * c + min(w[k + 1, j, i], 0.0) * q[k + 1, j, i]
                tend[k, j, i] -= (east - west + north - south) / dx + (up - down) / dz
    return tend
