"""Smooths and fills a gappy periodic field by matrix-free, Jacobi-preconditioned conjugate gradients."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 256
    wave = np.sin(np.arange(n) * 6 * np.pi / n)
    data = 10 + 3 * np.outer(wave, wave) + rng.normal(0, 0.5, (n, n))
    return data, (rng.random((n, n)) < 0.3).astype(np.float64), 2.0


def apply_operator(x: Array, weight: Array, lam: float) -> Array:
    neighbours = np.roll(x, 1, 0) + np.roll(x, -1, 0) + np.roll(x, 1, 1) + np.roll(x, -1, 1)
    return weight * x + lam * (4 * x - neighbours)


def program(data: Array, weight: Array, lam: float, tol: float = 1e-10) -> Array:
    diagonal = weight + 4 * lam
    x = np.zeros_like(data)
    r = weight * data
    p = r / diagonal
    rz = np.vdot(r, p)
    target = tol * np.linalg.norm(r)
    for _ in range(500):
        ap = apply_operator(p, weight, lam)
        alpha = rz / np.vdot(p, ap)
        x += alpha * p
        r -= alpha * ap
        if np.linalg.norm(r) < target:
            break
        z = r / diagonal
        rz, rz_old = np.vdot(r, z), rz
        p = z + (rz / rz_old) * p
    return x


def for_numba(data: Array, weight: Array, lam: float, tol: float = 1e-10) -> Array:
    n, m = data.shape
    inv = 1 / (weight + 4 * lam)
    x, ap = np.zeros((n, m)), np.empty((n, m))
    r = weight * data
    p = r * inv
    rz = np.sum(r * p)
    target = tol * np.sqrt(np.sum(r * r))
    for _ in range(500):
        pap = 0.0
        for i in prange(n):
            above, row, below = p[(i + n - 1) % n], p[i], p[(i + 1) % n]
            for j in range(1, m - 1):
                ap[i, j] = weight[i, j] * row[j] + lam * (4 * row[j] - above[j] - below[j] - row[j - 1] - row[j + 1])
            for j in range(0, m, m - 1):
                sides = row[j - 1] + row[(j + 1) % m]
                ap[i, j] = weight[i, j] * row[j] + lam * (4 * row[j] - above[j] - below[j] - sides)
            for j in range(m):
                pap += row[j] * ap[i, j]
        alpha = rz / pap
        rr = 0.0
        rz_new = 0.0
        for i in prange(n):
            for j in range(m):
                x[i, j] += alpha * p[i, j]
                res = r[i, j] - alpha * ap[i, j]
                r[i, j] = res
                rr += res * res
                rz_new += res * res * inv[i, j]
        if np.sqrt(rr) < target:
            break
        beta = rz_new / rz
        rz = rz_new
        for i in prange(n):
            for j in range(m):
                p[i, j] = r[i, j] * inv[i, j] + beta * p[i, j]
    return x
