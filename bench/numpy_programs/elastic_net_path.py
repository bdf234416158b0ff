"""Elastic-net regularisation path by warm-started cyclic coordinate descent."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    x = rng.standard_normal((600, 150))
    beta = rng.standard_normal(150) * (rng.random(150) < 0.2)
    return x, x @ beta + 0.5 * rng.standard_normal(600), np.geomspace(1.0, 0.005, 12)


def soft_threshold(z: float, level: float) -> Any:
    return np.sign(z) * max(abs(z) - level, 0.0)


def program(x: Array, y: Array, penalties: Array, l1_ratio: float = 0.8, sweeps: int = 10) -> Array:
    n, p = x.shape
    scale = (x**2).mean(axis=0)
    beta = np.zeros(p)
    resid = y.copy()
    path = []
    for lam in penalties:
        for _ in range(sweeps):
            for j in range(p):
                z = np.dot(x[:, j], resid) / n + scale[j] * beta[j]
                new = soft_threshold(z, lam * l1_ratio) / (scale[j] + lam * (1 - l1_ratio))
                if new != beta[j]:
                    resid -= (new - beta[j]) * x[:, j]
                    beta[j] = new
        path.append(beta.copy())
    return np.array(path)


def for_numba(x: Array, y: Array, penalties: Array, l1_ratio: float = 0.8, sweeps: int = 10) -> Array:
    n, p = x.shape
    xt = np.ascontiguousarray(x.T)
    scale = np.empty(p)
    for j in range(p):
        scale[j] = np.dot(xt[j], xt[j]) / n
    beta = np.zeros(p)
    resid = y.copy()
    path = np.empty((len(penalties), p))
    for k in range(len(penalties)):
        lam = penalties[k]
        for _ in range(sweeps):
            for j in range(p):
                z = np.dot(xt[j], resid) / n + scale[j] * beta[j]
                new = np.sign(z) * max(abs(z) - lam * l1_ratio, 0.0) / (scale[j] + lam * (1 - l1_ratio))
                if new != beta[j]:
                    delta = new - beta[j]
                    for i in range(n):
                        resid[i] -= delta * xt[j, i]
                    beta[j] = new
        for j in range(p):
            path[k, j] = beta[j]
    return path
