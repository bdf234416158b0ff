"""Sod shock tube: 1-D Euler equations with Rusanov fluxes and an adaptive time step."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any
GAMMA = 1.4


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 3000
    left = np.arange(n) < n // 2
    u = np.zeros((3, n))
    u[0] = np.where(left, 1.0, 0.125) + 1e-3 * rng.random(n)
    u[2] = np.where(left, 1.0, 0.1) / (GAMMA - 1)
    return u, 1.0 / n, 0.06


def primitives(u: Array) -> tuple[Array, Array, Array]:
    rho, mom, energy = u
    vel = mom / rho
    return rho, vel, (GAMMA - 1) * (energy - 0.5 * mom * vel)


def program(u: Array, dx: float, t_end: float, cfl: float = 0.8) -> Any:
    t = 0.0
    steps = 0
    while t < t_end:
        rho, vel, p = primitives(u)
        speed = np.abs(vel) + np.sqrt(GAMMA * p / rho)
        dt = min(cfl * dx / speed.max(), t_end - t)
        f = np.array([rho * vel, rho * vel**2 + p, (u[2] + p) * vel])
        a = np.maximum(speed[:-1], speed[1:])
        flux = 0.5 * (f[:, :-1] + f[:, 1:]) - 0.5 * a * np.diff(u, axis=1)
        u[:, 1:-1] -= dt / dx * (flux[:, 1:] - flux[:, :-1])
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
        t += dt
        steps += 1
    return steps


def for_numba(u: Array, dx: float, t_end: float, cfl: float = 0.8) -> Any:
    n = u.shape[1]
    f = np.empty((3, n))
    speed = np.empty(n)
    flux = np.empty(n - 1)
    t = 0.0
    steps = 0
    while t < t_end:
        top = 0.0
        for i in range(n):
            vel = u[1, i] / u[0, i]
            p = (GAMMA - 1) * (u[2, i] - 0.5 * u[1, i] * vel)
            speed[i] = abs(vel) + np.sqrt(GAMMA * p / u[0, i])
            top = max(top, speed[i])
            f[0, i] = u[1, i]
            f[1, i] = u[1, i] * vel + p
            f[2, i] = (u[2, i] + p) * vel
        dt = min(cfl * dx / top, t_end - t)
        for k in range(3):
            for i in range(n - 1):
                flux[i] = 0.5 * (f[k, i] + f[k, i + 1] - max(speed[i], speed[i + 1]) * (u[k, i + 1] - u[k, i]))
            for i in range(n - 2):
                u[k, i + 1] -= dt / dx * (flux[i + 1] - flux[i])
            u[k, 0] = u[k, 1]
            u[k, n - 1] = u[k, n - 2]
        t += dt
        steps += 1
    return steps
