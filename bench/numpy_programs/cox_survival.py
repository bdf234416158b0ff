"""Cox proportional hazards coefficients and standard errors by Newton's method."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    x = rng.standard_normal((20_000, 6))
    return x, rng.exponential(np.exp(-x @ np.linspace(-0.4, 0.5, 6))), rng.random(20_000) < 0.7


def program(x: Array, time: Array, event: Array, iterations: int = 6) -> tuple[Array, Array]:
    order = np.argsort(-time)
    x, event = x[order], event[order]
    beta = np.zeros(x.shape[1])
    for _ in range(iterations):
        risk = np.exp(x @ beta)
        s0 = np.cumsum(risk)[event]
        s1 = np.cumsum(risk[:, None] * x, axis=0)[event]
        s2 = np.cumsum(np.einsum("i,ij,ik->ijk", risk, x, x), axis=0)[event]
        mean = s1 / s0[:, None]
        score = (x[event] - mean).sum(axis=0)
        info = (s2 / s0[:, None, None]).sum(axis=0) - mean.T @ mean
        beta += np.linalg.solve(info, score)
    return beta, np.sqrt(np.diag(np.linalg.inv(info)))


def for_numba(x: Array, time: Array, event: Array, iterations: int = 6) -> tuple[Array, Array]:
    order = np.argsort(-time)
    xs, died = x[order], event[order]
    n, p = xs.shape
    beta = np.zeros(p)
    info = np.zeros((p, p))
    for _ in range(iterations):
        risk = np.exp(xs @ beta)
        s0 = 0.0
        s1 = np.zeros(p)
        s2 = np.zeros((p, p))
        score = np.zeros(p)
        info = np.zeros((p, p))
        for i in range(n):
            s0 += risk[i]
            for j in range(p):
                rx = risk[i] * xs[i, j]
                s1[j] += rx
                for k in range(p):
                    s2[j, k] += rx * xs[i, k]
            if died[i]:
                inv = 1 / s0
                for j in range(p):
                    mean = s1[j] * inv
                    score[j] += xs[i, j] - mean
                    for k in range(p):
                        info[j, k] += (s2[j, k] - mean * s1[k]) * inv
        beta = beta + np.linalg.solve(info, score)
    return beta, np.sqrt(np.diag(np.linalg.inv(info)))
