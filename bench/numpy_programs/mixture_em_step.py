"""One expectation-maximisation update of a Gaussian mixture with diagonal covariances."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, k, d = 40_000, 12, 10
    centres = rng.normal(0, 1.5, (k, d))
    x = centres[rng.integers(0, k, n)] + rng.normal(size=(n, d))
    return x, np.full(k, 1 / k), centres + rng.normal(0, 0.3, (k, d)), rng.uniform(0.8, 1.6, (k, d))


def logsumexp(a: Array) -> Array:
    top = a.max(axis=1)
    return top + np.log(np.exp(a - top[:, np.newaxis]).sum(axis=1))


def program(x: Array, prior: Array, mean: Array, var: Array) -> tuple[Array, Array, Array, Any]:
    logp = -0.5 * np.sum((x[:, np.newaxis, :] - mean) ** 2 / var, axis=2)
    logp += np.log(prior) - 0.5 * np.log(2 * np.pi * var).sum(axis=1)
    norm = logsumexp(logp)
    resp = np.exp(logp - norm[:, np.newaxis])
    nk = resp.sum(axis=0)
    new_mean = resp.T.dot(x) / nk[:, np.newaxis]
    new_var = resp.T.dot(x * x) / nk[:, np.newaxis] - new_mean**2
    return nk / len(x), new_mean, new_var, norm.mean()


def for_numba(x: Array, prior: Array, mean: Array, var: Array) -> tuple[Array, Array, Array, Any]:
    n, d = x.shape
    k = len(prior)
    offset = np.log(prior) - 0.5 * np.log(2 * np.pi * var).sum(axis=1)
    precision = 1 / var
    resp = np.empty((n, k))
    loglik = 0.0
    for i in prange(n):
        top = -1e300
        for c in range(k):
            s = 0.0
            for j in range(d):
                s += (x[i, j] - mean[c, j]) ** 2 * precision[c, j]
            resp[i, c] = offset[c] - 0.5 * s
            top = max(top, resp[i, c])
        total = 0.0
        for c in range(k):
            resp[i, c] = np.exp(resp[i, c] - top)
            total += resp[i, c]
        for c in range(k):
            resp[i, c] /= total
        loglik += top + np.log(total)
    nk = resp.sum(axis=0)
    new_mean, new_var = resp.T @ x, resp.T @ (x * x)
    for c in range(k):
        for j in range(d):
            new_mean[c, j] /= nk[c]
            new_var[c, j] = new_var[c, j] / nk[c] - new_mean[c, j] ** 2
    return nk / n, new_mean, new_var, loglik / n
