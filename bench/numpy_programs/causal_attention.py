"""Multi-head causal self-attention with linear distance biases, in float32."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shape = (4, 8, 320, 48)
    q = rng.standard_normal(shape, dtype=np.float32)
    k = rng.standard_normal(shape, dtype=np.float32)
    v = rng.uniform(0.1, 1.0, shape).astype(np.float32)
    return q, k, v, (0.1 * 0.5 ** np.arange(8)).astype(np.float32)


def softmax(x: Array, axis: int = -1) -> Array:
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def program(q: Array, k: Array, v: Array, slopes: Array) -> Array:
    batch, heads, seq, dim = q.shape
    pos = np.arange(seq, dtype=np.float32)
    lag = pos[:, None] - pos[None, :]
    scores = q @ k.transpose(0, 1, 3, 2) * dim**-0.5 - slopes[:, None, None] * lag
    scores = np.where(lag >= 0, scores, -1e9)
    out = softmax(scores) @ v
    return out.transpose(0, 2, 1, 3).reshape(batch, seq, heads * dim)


def for_numba(q: Array, k: Array, v: Array, slopes: Array) -> Array:
    batch, heads, seq, dim = q.shape
    out = np.empty((batch, seq, heads * dim), np.float32)
    scale = np.float32(dim**-0.5)
    for bh in prange(batch * heads):
        b, h = np.int64(bh) // heads, np.int64(bh) % heads
        s = q[b, h] @ k[b, h].T
        for i in range(seq):
            top = np.float32(-1e9)
            for j in range(i + 1):
                s[i, j] = s[i, j] * scale - slopes[h] * np.float32(i - j)
                top = max(top, s[i, j])
            total = np.float32(0)
            for j in range(i + 1):
                s[i, j] = np.exp(s[i, j] - top)
                total += s[i, j]
            for j in range(i + 1):
                s[i, j] /= total
            for j in range(i + 1, seq):
                s[i, j] = 0
        o = s @ v[b, h]
        for i in range(seq):
            for d in range(dim):
                out[b, i, h * dim + d] = o[i, d]
    return out
