"""Depthwise 3x3 convolution, ReLU6, pointwise convolution and overlapping max pooling (NHWC)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    x = rng.standard_normal((12, 63, 63, 32), dtype=np.float32)
    depth = rng.normal(0, 0.6, (3, 3, 32)).astype(np.float32)
    point = rng.uniform(0.0, 0.1, (32, 48)).astype(np.float32)
    return x, depth, point, rng.uniform(0.1, 0.5, 48).astype(np.float32)


def max_pool(x: Array, size: int = 3, stride: int = 2) -> Array:
    n, h, w, c = x.shape
    out = np.empty((n, (h - size) // stride + 1, (w - size) // stride + 1, c), dtype=x.dtype)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            out[:, i, j] = x[:, i * stride : i * stride + size, j * stride : j * stride + size].max(axis=(1, 2))
    return out


def program(x: Array, depth: Array, point: Array, bias: Array) -> Array:
    _, h, w, _ = x.shape
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    y = np.zeros_like(x)
    for di in range(3):
        for dj in range(3):
            y += padded[:, di : di + h, dj : dj + w] * depth[di, dj]
    return max_pool(np.clip(y, 0, 6) @ point + bias)


def for_numba(x: Array, depth: Array, point: Array, bias: Array) -> Array:
    n, h, w, c = x.shape
    f = point.shape[1]
    oh, ow = (h - 3) // 2 + 1, (w - 3) // 2 + 1
    out = np.empty((n, oh, ow, f), np.float32)
    for b in prange(n):
        y = np.zeros((h * w, c), np.float32)
        for i in range(h):
            for j in range(w):
                acc = y[i * w + j]
                for ii in range(max(i - 1, 0), min(i + 2, h)):
                    for jj in range(max(j - 1, 0), min(j + 2, w)):
                        for k in range(c):
                            acc[k] += x[b, ii, jj, k] * depth[ii - i + 1, jj - j + 1, k]
                for k in range(c):
                    acc[k] = min(max(acc[k], np.float32(0)), np.float32(6))
        z = y @ point
        for i in range(oh):
            for j in range(ow):
                for k in range(f):
                    out[b, i, j, k] = -1e30
                for di in range(3):
                    for dj in range(3):
                        row = (2 * i + di) * w + 2 * j + dj
                        for k in range(f):
                            out[b, i, j, k] = max(out[b, i, j, k], z[row, k] + bias[k])
    return out
