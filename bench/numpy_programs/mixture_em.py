"""Expectation-maximisation for a Gaussian mixture with diagonal covariances."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    centres = rng.normal(0, 2, (6, 5))
    x = centres[rng.integers(0, 6, 12_000)] + rng.standard_normal((12_000, 5))
    return x, centres + rng.normal(0, 0.5, centres.shape), 15


def logsumexp(a: Array, axis: int = -1) -> Array:
    top = a.max(axis=axis, keepdims=True)
    return top + np.log(np.exp(a - top).sum(axis=axis, keepdims=True))


def program(x: Array, means: Array, iterations: int) -> tuple[Array, Array, Array, Any]:
    k = len(means)
    var = np.ones_like(means)
    weights = np.full(k, 1 / k)
    for _ in range(iterations):
        z2 = (x[:, np.newaxis] - means) ** 2 / var
        logp = np.log(weights) - 0.5 * (z2.sum(axis=2) + np.log(2 * np.pi * var).sum(axis=1))
        norm = logsumexp(logp)
        resp = np.exp(logp - norm)
        nk = resp.sum(axis=0)
        means = resp.T @ x / nk[:, None]
        var = resp.T @ x**2 / nk[:, None] - means**2 + 1e-6
        weights = nk / len(x)
    return weights, means, var, norm.mean()


def for_numba(x: Array, means: Array, iterations: int) -> tuple[Array, Array, Array, Any]:
    n, d = x.shape
    k = len(means)
    var = np.ones((k, d))
    weights = np.full(k, 1 / k)
    resp = np.empty((n, k))
    norm = np.empty(n)
    x2 = x * x
    for _ in range(iterations):
        base = np.log(weights) - 0.5 * np.log(2 * np.pi * var).sum(axis=1)
        prec = 0.5 / var
        for i in prange(n):
            top = -1e300
            for c in range(k):
                s = base[c]
                for j in range(d):
                    s -= (x[i, j] - means[c, j]) ** 2 * prec[c, j]
                resp[i, c] = s
                top = max(top, s)
            total = 0.0
            for c in range(k):
                resp[i, c] = np.exp(resp[i, c] - top)
                total += resp[i, c]
            for c in range(k):
                resp[i, c] /= total
            norm[i] = top + np.log(total)
        nk = np.zeros(k)
        for r in range(n):
            for c in range(k):
                nk[c] += resp[r, c]
        means = resp.T @ x
        var = resp.T @ x2
        for c in range(k):
            weights[c] = nk[c] / n
            for j in range(d):
                means[c, j] /= nk[c]
                var[c, j] = var[c, j] / nk[c] - means[c, j] ** 2 + 1e-6
    return weights, means, var, norm.mean()
