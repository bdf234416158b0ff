"""Percentile bootstrap intervals for a correlation and a median difference, from given resamples."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    before = rng.lognormal(3, 0.4, 500)
    return before, 1.1 * before + rng.normal(0, 5, 500), rng.integers(0, 500, (3000, 500))


def standardise(a: Array) -> Array:
    return (a - a.mean(axis=1, keepdims=True)) / a.std(axis=1, keepdims=True)


def program(before: Array, after: Array, resamples: Array, alpha: float = 0.05) -> tuple[Array, Array]:
    a, b = before[resamples], after[resamples]
    corr = np.mean(standardise(a) * standardise(b), axis=1)
    shift = np.median(b - a, axis=1)
    levels = [100 * alpha / 2, 100 * (1 - alpha / 2)]
    return np.percentile(corr, levels), np.percentile(shift, levels)


def for_numba(before: Array, after: Array, resamples: Array, alpha: float = 0.05) -> tuple[Array, Array]:
    reps, n = resamples.shape
    corr = np.empty(reps)
    shift = np.empty(reps)
    for r in prange(reps):
        diff = np.empty(n)
        sa = sb = saa = sbb = sab = 0.0
        for i in range(n):
            a, b = before[resamples[r, i]], after[resamples[r, i]]
            sa += a
            sb += b
            saa += a * a
            sbb += b * b
            sab += a * b
            diff[i] = b - a
        corr[r] = (n * sab - sa * sb) / np.sqrt((n * saa - sa * sa) * (n * sbb - sb * sb))
        shift[r] = np.median(diff)
    levels = np.array([100 * alpha / 2, 100 * (1 - alpha / 2)])
    return np.percentile(corr, levels), np.percentile(shift, levels)
