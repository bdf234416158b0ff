"""Fits an L1-penalised logistic regression by proximal gradient descent and records the loss."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n, d = 12_000, 60
    x = rng.normal(size=(n, d))
    truth = rng.normal(size=d) * (rng.random(d) < 0.3)
    return x, (x @ truth + 0.5 + rng.logistic(size=n) > 0).astype(np.float64), 0.005, 80


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def soft_threshold(w: Array, amount: float) -> Array:
    return np.sign(w) * np.maximum(np.abs(w) - amount, 0)


def program(x: Array, y: Array, penalty: float, epochs: int, lr: float = 1.0) -> tuple[Array, Any, Array]:
    n, d = x.shape
    w, b = np.zeros(d), 0.0
    losses = []
    for _ in range(epochs):
        z = x @ w + b
        losses.append(np.mean(np.logaddexp(0, z) - y * z) + penalty * np.abs(w).sum())
        error = sigmoid(z) - y
        w = soft_threshold(w - lr * (x.T @ error) / n, lr * penalty)
        b -= lr * error.mean()
    return w, b, np.array(losses)


def for_numba(x: Array, y: Array, penalty: float, epochs: int, lr: float = 1.0) -> tuple[Array, Any, Array]:
    n, d = x.shape
    w, b = np.zeros(d), 0.0
    losses, error = np.empty(epochs), np.empty(n)
    for epoch in range(epochs):
        scores = x @ w
        loss = 0.0
        drift = 0.0
        for i in prange(n):
            z = scores[i] + b
            e = np.exp(-abs(z))
            loss += max(z, 0.0) + np.log1p(e) - y[i] * z
            error[i] = (1.0 if z >= 0 else e) / (1 + e) - y[i]
            drift += error[i]
        grad = error @ x
        size = 0.0
        for j in range(d):
            size += abs(w[j])
            step = w[j] - lr * grad[j] / n
            w[j] = np.sign(step) * max(abs(step) - lr * penalty, 0.0)
        losses[epoch] = loss / n + penalty * size
        b -= lr * drift / n
    return w, b, losses
