"""Exponentially weighted covariance and correlation of winsorised returns, shrunk to the diagonal."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    days, assets = 4000, 350
    returns = 0.01 * (rng.normal(size=(days, 1)) * rng.uniform(0.5, 1.5, assets) + rng.standard_t(5, (days, assets)))
    return returns, 750.0, 0.1


def program(returns: Array, halflife: float, shrink: float) -> tuple[Array, Array]:
    mu, sd = returns.mean(axis=0), returns.std(axis=0, ddof=1)
    x = np.clip(returns, mu - 3 * sd, mu + 3 * sd)
    w = 0.5 ** (np.arange(len(x))[::-1] / halflife)
    w /= w.sum()
    x = x - w @ x
    cov = (x.T * w) @ x / (1 - np.sum(w**2))
    cov = (1 - shrink) * cov + shrink * np.trace(cov) / len(cov) * np.eye(len(cov))
    vol = np.sqrt(np.diag(cov))
    return cov, cov / np.outer(vol, vol)


def for_numba(returns: Array, halflife: float, shrink: float) -> tuple[Array, Array]:
    t, n = returns.shape
    mu, ss, centre = np.zeros(n), np.zeros(n), np.zeros(n)
    for i in range(t):
        for j in range(n):
            mu[j] += returns[i, j]
    mu /= t
    for i in range(t):
        for j in range(n):
            ss[j] += (returns[i, j] - mu[j]) ** 2
    band = 3 * np.sqrt(ss / (t - 1))
    w = 0.5 ** ((t - 1 - np.arange(t)) / halflife)
    w /= w.sum()
    x = np.empty((t, n))
    for i in prange(t):
        for j in range(n):
            x[i, j] = min(max(returns[i, j], mu[j] - band[j]), mu[j] + band[j])
    for i in range(t):
        for j in range(n):
            centre[j] += w[i] * x[i, j]
    for i in prange(t):
        root = np.sqrt(w[i])
        for j in range(n):
            x[i, j] = (x[i, j] - centre[j]) * root
    cov = (x.T @ x) / (1 - np.sum(w**2))
    target = shrink * np.trace(cov) / n
    cov *= 1 - shrink
    for j in range(n):
        cov[j, j] += target
    vol = np.sqrt(np.diag(cov))
    return cov, cov / np.outer(vol, vol)
