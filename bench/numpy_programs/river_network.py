"""Steepest-descent flow directions and upstream drainage area on a terrain grid."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    y, x = np.mgrid[:90, :110]
    return 0.5 * y + 6 * np.sin(x / 9) * np.cos(y / 13) + 0.3 * rng.random(x.shape), 30.0


def program(height: Array, spacing: float) -> tuple[Array, int]:
    ny, nx = height.shape
    receiver = np.full(ny * nx, -1)
    pits = 0
    for i in range(ny):
        for j in range(nx):
            steepest = 0.0
            for di, dj in NEIGHBOURS:
                if 0 <= i + di < ny and 0 <= j + dj < nx:
                    slope = (height[i, j] - height[i + di, j + dj]) / (spacing * np.hypot(di, dj))
                    if slope > steepest:
                        steepest = slope
                        receiver[i * nx + j] = (i + di) * nx + j + dj
            if steepest == 0.0:
                pits += 1
    area = np.full(ny * nx, spacing**2)
    for cell in np.argsort(height.ravel())[::-1]:
        if receiver[cell] >= 0:
            area[receiver[cell]] += area[cell]
    return area.reshape(ny, nx), pits


def for_numba(height: Array, spacing: float) -> tuple[Array, int]:
    ny, nx = height.shape
    receiver = np.full(ny * nx, -1)
    distance = np.empty(8)
    for k in range(8):
        distance[k] = spacing * np.hypot(NEIGHBOURS[k][0], NEIGHBOURS[k][1])
    pits = 0
    for i in range(ny):
        for j in range(nx):
            steepest = 0.0
            for k in range(8):
                di, dj = NEIGHBOURS[k]
                if 0 <= i + di < ny and 0 <= j + dj < nx:
                    slope = (height[i, j] - height[i + di, j + dj]) / distance[k]
                    if slope > steepest:
                        steepest = slope
                        receiver[i * nx + j] = (i + di) * nx + j + dj
            if steepest == 0.0:
                pits += 1
    area = np.full(ny * nx, spacing**2)
    for cell in np.argsort(height.ravel())[::-1]:
        if receiver[cell] >= 0:
            area[receiver[cell]] += area[cell]
    return area.reshape(ny, nx), pits
