"""Leapfrog acoustic wave propagation with a Ricker source, an absorbing sponge and a line of receivers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    nz, nx, steps = 220, 300, 220
    courant2 = (np.linspace(0.4, 0.6, nz)[:, None] + rng.uniform(-0.02, 0.02, (nz, nx))) ** 2
    z, x = np.indices((nz, nx))
    edge = np.minimum(np.minimum(z, nz - 1 - z), np.minimum(x, nx - 1 - x))
    sponge = np.exp(-((0.015 * np.maximum(20 - edge, 0)) ** 2))
    arg = (np.pi * (np.arange(steps) - 30) / 25) ** 2
    return rng.normal(0, 1e-3, (nz, nx)), courant2, sponge, (1 - 2 * arg) * np.exp(-arg), (40, 150), 25


def laplacian(p: Array) -> Array:
    return p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * p[1:-1, 1:-1]


def program(
    start: Array, courant2: Array, sponge: Array, wavelet: Array, source: tuple[int, int], depth: int
) -> tuple[Array, Array]:
    old, now = start.copy(), start.copy()
    traces = np.zeros((len(wavelet), start.shape[1]))
    for t, amplitude in enumerate(wavelet):
        new = 2 * now[1:-1, 1:-1] - old[1:-1, 1:-1] * sponge[1:-1, 1:-1] + courant2[1:-1, 1:-1] * laplacian(now)
        old[1:-1, 1:-1] = new * sponge[1:-1, 1:-1]
        old, now = now, old
        now[source] += amplitude
        traces[t] = now[depth]
    return now, traces


def for_numba(
    start: Array, courant2: Array, sponge: Array, wavelet: Array, source: tuple[int, int], depth: int
) -> tuple[Array, Array]:
    nz, nx = start.shape
    old, now = start.copy(), start.copy()
    traces = np.empty((len(wavelet), nx))
    for t in range(len(wavelet)):
        for i in prange(1, nz - 1):
            for j in range(1, nx - 1):
                lap = now[i + 1, j] + now[i - 1, j] + now[i, j + 1] + now[i, j - 1] - 4 * now[i, j]
                old[i, j] = (2 * now[i, j] - old[i, j] * sponge[i, j] + courant2[i, j] * lap) * sponge[i, j]
        old, now = now, old
        now[source[0], source[1]] += wavelet[t]
        for j in range(nx):
            traces[t, j] = now[depth, j]
    return now, traces
