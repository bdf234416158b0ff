"""Gaussian-process (Matern 3/2) interpolation: posterior mean, variance and log marginal likelihood."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    sites = rng.uniform(0, 10, (500, 2))
    values = 3 + np.sin(sites[:, 0]) * np.cos(sites[:, 1]) + rng.normal(0, 0.1, 500)
    return sites, values, rng.uniform(0, 10, (1500, 2)), 1.5


def matern(a: Array, b: Array, length: float) -> Array:
    r = np.sqrt(3 * ((a[:, None] - b[None]) ** 2).sum(-1)) / length
    return (1 + r) * np.exp(-r)


def program(sites: Array, values: Array, query: Array, length: float, nugget: float = 0.05) -> tuple[Array, Array, Any]:
    n = len(sites)
    cov = matern(sites, sites, length) + nugget * np.eye(n)
    chol = np.linalg.cholesky(cov)
    alpha = np.linalg.solve(cov, values)
    cross = matern(query, sites, length)
    var = 1.0 - np.sum((cross @ np.linalg.inv(cov)) * cross, axis=1)
    loglik = -0.5 * values @ alpha - np.log(np.diag(chol)).sum() - 0.5 * n * np.log(2 * np.pi)
    return cross @ alpha, var, loglik


def for_numba(
    sites: Array, values: Array, query: Array, length: float, nugget: float = 0.05
) -> tuple[Array, Array, Any]:
    n, m = len(sites), len(query)
    cov = np.empty((n, n))
    cross = np.empty((m, n))
    for i in prange(n):
        for j in range(n):
            r = np.sqrt(3 * ((sites[i, 0] - sites[j, 0]) ** 2 + (sites[i, 1] - sites[j, 1]) ** 2)) / length
            cov[i, j] = (1 + r) * np.exp(-r)
        cov[i, i] += nugget
    for i in prange(m):
        for j in range(n):
            r = np.sqrt(3 * ((query[i, 0] - sites[j, 0]) ** 2 + (query[i, 1] - sites[j, 1]) ** 2)) / length
            cross[i, j] = (1 + r) * np.exp(-r)
    chol = np.linalg.cholesky(cov)
    alpha = np.linalg.solve(cov, values)
    weights = cross @ np.linalg.inv(cov)
    var = np.empty(m)
    for i in prange(m):
        s = 0.0
        for j in range(n):
            s += weights[i, j] * cross[i, j]
        var[i] = 1.0 - s
    loglik = -0.5 * n * np.log(2 * np.pi)
    for i in range(n):
        loglik -= 0.5 * values[i] * alpha[i] + np.log(chol[i, i])
    return cross @ alpha, var, loglik
