"""Transcription factor binding sites on both DNA strands from a position weight matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return rng.integers(0, 4, 600_000, dtype=np.int8), 50 * rng.dirichlet(np.full(4, 0.4), 14), 6.0


def strand_scores(genome: Array, pwm: Array) -> Array:
    n = len(genome) - len(pwm) + 1
    score = np.zeros(n)
    for offset, column in enumerate(pwm):
        score += column[genome[offset : offset + n]]
    return score


def program(genome: Array, counts: Array, threshold: float) -> tuple[Array, Array, Array]:
    background = np.bincount(genome, minlength=4) / genome.size
    freq = (counts + 0.25) / (counts.sum(axis=1, keepdims=True) + 1)
    pwm = np.log2(freq / background)
    forward = strand_scores(genome, pwm)
    reverse = strand_scores(genome, pwm[::-1, ::-1])
    best = np.maximum(forward, reverse)
    hits = np.flatnonzero(best > threshold)
    return hits, best[hits], forward[hits] >= reverse[hits]


def for_numba(genome: Array, counts: Array, threshold: float) -> tuple[Array, Array, Array]:
    width = len(counts)
    background = np.zeros(4)
    for base in genome:
        background[base] += 1
    pwm = np.empty((width, 4))
    for k in range(width):
        for b in range(4):
            pwm[k, b] = np.log2((counts[k, b] + 0.25) / (counts[k].sum() + 1) * genome.size / background[b])
    flipped = pwm[::-1, ::-1].copy()
    n = len(genome) - width + 1
    best = np.empty(n)
    plus = np.empty(n, dtype=np.bool_)
    for i in prange(n):
        forward = 0.0
        reverse = 0.0
        for k in range(width):
            forward += pwm[k, genome[i + k]]
            reverse += flipped[k, genome[i + k]]
        best[i] = max(forward, reverse)
        plus[i] = forward >= reverse
    hits = np.flatnonzero(best > threshold)
    return hits, best[hits], plus[hits]
