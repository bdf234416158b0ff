"""Smagorinsky eddy viscosity with a Richardson-number correction on a periodic float32 grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

CS = 0.18
GRAVITY = 9.81


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shape = (160, 160, 64)
    u = rng.normal(8, 2, shape).astype(np.float32)
    v = rng.normal(0, 2, shape).astype(np.float32)
    theta = (290 + 0.1 * np.arange(64) + rng.normal(0, 0.1, shape)).astype(np.float32)
    return u, v, theta, 100.0, 25.0


def centred(f: Array, axis: int, h: float) -> Array:
    return (np.roll(f, -1, axis) - np.roll(f, 1, axis)) / (2 * h)


def program(u: Array, v: Array, theta: Array, dx: float, dz: float) -> tuple[Array, Array]:
    tension = centred(u, 0, dx) - centred(v, 1, dx)
    shear = centred(u, 1, dx) + centred(v, 0, dx)
    dudz = (u[..., 2:] - u[..., :-2]) / (2 * dz)
    dvdz = (v[..., 2:] - v[..., :-2]) / (2 * dz)
    s2 = (tension**2 + shear**2)[..., 1:-1] + dudz**2 + dvdz**2 + 1e-8
    n2 = GRAVITY / theta[..., 1:-1] * (theta[..., 2:] - theta[..., :-2]) / (2 * dz)
    ri = np.clip(n2 / s2, 0.0, 10.0)
    nu = CS**2 * dx * dz * np.sqrt(s2) / (1 + 5 * ri)
    return nu, nu.max(axis=2)


def for_numba(u: Array, v: Array, theta: Array, dx: float, dz: float) -> tuple[Array, Array]:
    nx, ny, nz = u.shape
    nu = np.empty((nx, ny, nz - 2), np.float32)
    peak = np.empty((nx, ny), np.float32)
    rx, rz, scale = np.float32(0.5 / dx), np.float32(0.5 / dz), np.float32(CS**2 * dx * dz)
    for i in prange(nx):
        ip, im = (i + 1) % nx, (i + nx - 1) % nx
        for j in range(ny):
            jp, jm = (j + 1) % ny, (j + ny - 1) % ny
            for k in range(nz - 2):
                c = k + 1
                tension = ((u[ip, j, c] - u[im, j, c]) - (v[i, jp, c] - v[i, jm, c])) * rx
                shear = ((u[i, jp, c] - u[i, jm, c]) + (v[ip, j, c] - v[im, j, c])) * rx
                dudz = (u[i, j, k + 2] - u[i, j, k]) * rz
                dvdz = (v[i, j, k + 2] - v[i, j, k]) * rz
                s2 = tension * tension + shear * shear + dudz * dudz + dvdz * dvdz + np.float32(1e-8)
                n2 = np.float32(GRAVITY) / theta[i, j, c] * (theta[i, j, k + 2] - theta[i, j, k]) * rz
                ri = min(max(n2 / s2, np.float32(0)), np.float32(10))
                nu[i, j, k] = scale * np.sqrt(s2) / (np.float32(1) + np.float32(5) * ri)
            peak[i, j] = nu[i, j].max()
    return nu, peak
