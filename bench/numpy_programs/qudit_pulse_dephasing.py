"""Evolves a driven, dephasing six-level density matrix through a pulse for a range of detunings."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    levels = 6
    lower = np.diag(np.sqrt(np.arange(1, levels)), 1).astype(np.complex128)
    t = np.linspace(-2, 2, 150)
    pulse = np.exp(-(t**2)) * (1 + 0.2j * t) * rng.uniform(0.9, 1.1, t.size)
    return lower, pulse, np.linspace(-1, 1, 30), -0.3, 0.05, 0.02


def program(lower: Array, pulse: Array, detunings: Array, anharm: float, gamma: float, dt: float) -> Array:
    n = np.arange(len(lower))
    damping = gamma * (n[:, None] - n[None, :]) ** 2
    populations = np.zeros((len(detunings), len(n)))
    for d in range(len(detunings)):
        h0 = np.diag(detunings[d] * n + 0.5 * anharm * n * (n - 1))
        rho = np.zeros_like(lower)
        rho[0, 0] = 1.0
        for t in range(len(pulse)):
            drive = pulse[t] * lower
            h = h0 + drive + drive.conj().T
            mid = rho + 0.5 * dt * (-1j * (h @ rho - rho @ h) - damping * rho)
            rho = rho + dt * (-1j * (h @ mid - mid @ h) - damping * mid)
        populations[d] = np.diag(rho).real
    return populations


def for_numba(lower: Array, pulse: Array, detunings: Array, anharm: float, gamma: float, dt: float) -> Array:
    n = len(lower)
    populations = np.empty((len(detunings), n))
    for d in prange(len(detunings)):
        h, mid = np.empty((n, n), np.complex128), np.empty((n, n), np.complex128)
        rho = np.zeros((n, n), np.complex128)
        rho[0, 0] = 1.0
        for t in range(len(pulse)):
            for i in range(n):
                for j in range(n):
                    h[i, j] = pulse[t] * lower[i, j] + np.conj(pulse[t] * lower[j, i])
                h[i, i] += detunings[d] * i + 0.5 * anharm * i * (i - 1)
            for i in range(n):
                for j in range(n):
                    s = 0j
                    for k in range(n):
                        s += h[i, k] * rho[k, j] - rho[i, k] * h[k, j]
                    mid[i, j] = rho[i, j] + 0.5 * dt * (-1j * s - gamma * (i - j) ** 2 * rho[i, j])
            for i in range(n):
                for j in range(n):
                    s = 0j
                    for k in range(n):
                        s += h[i, k] * mid[k, j] - mid[i, k] * h[k, j]
                    rho[i, j] += dt * (-1j * s - gamma * (i - j) ** 2 * mid[i, j])
        for i in range(n):
            populations[d, i] = rho[i, i].real
    return populations
