"""Float32 GRU encoder over a padded batch of token sequences."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shapes = [(2000, 64), (64, 384), (128, 384), (384,)]
    params = [(0.08 * rng.standard_normal(s)).astype(np.float32) for s in shapes]
    return (rng.integers(0, 2000, (48, 200)), rng.integers(100, 201, 48), *params)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def program(tokens: Array, lengths: Array, embed: Array, w_in: Array, w_rec: Array, bias: Array) -> Array:
    batch, steps = tokens.shape
    h = np.zeros((batch, w_rec.shape[0]), dtype=np.float32)
    for t in range(steps):
        xr, xz, xn = np.split(embed[tokens[:, t]] @ w_in + bias, 3, axis=1)
        hr, hz, hn = np.split(h @ w_rec, 3, axis=1)
        reset = sigmoid(xr + hr)
        update = sigmoid(xz + hz)
        candidate = np.tanh(xn + reset * hn)
        h = np.where((t < lengths)[:, None], update * h + (1 - update) * candidate, h)
    return h


def for_numba(tokens: Array, lengths: Array, embed: Array, w_in: Array, w_rec: Array, bias: Array) -> Array:
    batch, steps = tokens.shape
    m = w_rec.shape[0]
    one = np.float32(1)
    h = np.zeros((batch, m), dtype=np.float32)
    for t in range(steps):
        gx = embed[tokens[:, t]] @ w_in
        gh = h @ w_rec
        for b in prange(batch):
            if t < lengths[b]:
                for j in range(m):
                    reset = one / (one + np.exp(-(gx[b, j] + bias[j] + gh[b, j])))
                    update = one / (one + np.exp(-(gx[b, m + j] + bias[m + j] + gh[b, m + j])))
                    candidate = np.tanh(gx[b, 2 * m + j] + bias[2 * m + j] + reset * gh[b, 2 * m + j])
                    h[b, j] = update * h[b, j] + (one - update) * candidate
    return h
