"""Mann-Whitney z-scores and median shifts between two groups of samples for thousands of genes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    treated = rng.permutation(200) < 85
    expr = rng.lognormal(2, 1, (6000, 200)) * np.exp(rng.normal(0, 0.3, (6000, 1)) * treated)
    return expr, treated


def program(expr: Array, treated: Array) -> tuple[Array, Array]:
    logs = np.log2(1 + 1e6 * expr / expr.sum(axis=0))
    ranks = logs.argsort(axis=1).argsort(axis=1) + 1
    n1, n2 = treated.sum(), (~treated).sum()
    u = ranks[:, treated].sum(axis=1) - n1 * (n1 + 1) / 2
    z = (u - n1 * n2 / 2) / np.sqrt(n1 * n2 * (n1 + n2 + 1) / 12)
    return z, np.median(logs[:, treated], axis=1) - np.median(logs[:, ~treated], axis=1)


def for_numba(expr: Array, treated: Array) -> tuple[Array, Array]:
    genes, n = expr.shape
    scale = 1e6 / expr.sum(axis=0)
    n1 = np.count_nonzero(treated)
    n2 = n - n1
    z, shift = np.empty(genes), np.empty(genes)
    for g in prange(genes):
        logs, a, b = np.empty(n), np.empty(n1), np.empty(n2)
        for j in range(n):
            logs[j] = np.log2(1 + expr[g, j] * scale[j])
        order = np.argsort(logs)
        ranksum = seen = 0
        for r in range(n):
            if treated[order[r]]:
                a[seen] = logs[order[r]]
                seen += 1
                ranksum += r + 1
            else:
                b[r - seen] = logs[order[r]]
        z[g] = (ranksum - n1 * (n1 + 1) / 2 - n1 * n2 / 2) / np.sqrt(n1 * n2 * (n + 1) / 12)
        shift[g] = 0.5 * (a[(n1 - 1) // 2] + a[n1 // 2]) - 0.5 * (b[(n2 - 1) // 2] + b[n2 // 2])
    return z, shift
