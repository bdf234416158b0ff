"""Most likely copy-number state of each genomic bin from read depths, by Viterbi decoding."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    rates = np.array([1.0, 15.0, 30.0, 45.0, 60.0, 75.0, 90.0])
    depth = rng.poisson(rates[np.repeat(rng.integers(0, 7, 120), 100)])
    return depth, rates, rng.dirichlet(np.ones(7), 7) * 0.01 + 0.99 * np.eye(7)


def program(depth: Array, rates: Array, transition: Array) -> tuple[Array, Any]:
    n, k = len(depth), len(rates)
    log_trans = np.log(transition)
    emit = depth[:, None] * np.log(rates) - rates
    back = np.zeros((n, k), dtype=np.int64)
    score = emit[0] - np.log(k)
    for t in range(1, n):
        options = score[:, None] + log_trans
        back[t] = options.argmax(axis=0)
        score = options.max(axis=0) + emit[t]
    states = np.empty(n, dtype=np.int64)
    states[-1] = score.argmax()
    for t in reversed(range(1, n)):
        states[t - 1] = back[t, states[t]]
    return states, score.max()


def for_numba(depth: Array, rates: Array, transition: Array) -> tuple[Array, Any]:
    n, k = len(depth), len(rates)
    log_trans = np.log(transition)
    log_rates = np.log(rates)
    back = np.zeros((n, k), dtype=np.int64)
    score = depth[0] * log_rates - rates - np.log(k)
    new = np.empty(k)
    for t in range(1, n):
        for j in range(k):
            best, arg = score[0] + log_trans[0, j], 0
            for i in range(1, k):
                option = score[i] + log_trans[i, j]
                if option > best:
                    best, arg = option, i
            back[t, j] = arg
            new[j] = best + (depth[t] * log_rates[j] - rates[j])
        score, new = new, score
    states = np.empty(n, dtype=np.int64)
    states[n - 1] = score.argmax()
    for t in range(n - 1, 0, -1):
        states[t - 1] = back[t, states[t]]
    return states, score.max()
