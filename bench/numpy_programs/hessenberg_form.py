"""Householder reduction of a square matrix to upper Hessenberg form."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return (rng.standard_normal((300, 300)),)


def reflector(x: Array) -> Array:
    v = x.copy()
    v[0] += np.copysign(np.linalg.norm(x), x[0])
    return v / np.linalg.norm(v)


def program(a: Array) -> Array:
    h = a.copy()
    n = h.shape[0]
    for k in range(n - 2):
        v = reflector(h[k + 1 :, k])
        h[k + 1 :, k:] -= 2 * np.outer(v, np.dot(v, h[k + 1 :, k:]))
        h[:, k + 1 :] -= 2 * np.outer(np.dot(h[:, k + 1 :], v), v)
    return np.triu(h, -1)


def for_numba(a: Array) -> Array:
    h = a.copy()
    n = h.shape[0]
    for k in range(n - 2):
        v = h[k + 1 :, k].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        m = len(v)
        w = np.zeros(m + 1)
        for i in range(m):
            row = h[k + 1 + i, k:]
            for j in range(m + 1):
                w[j] += v[i] * row[j]
        for i in range(m):
            row = h[k + 1 + i, k:]
            for j in range(m + 1):
                row[j] -= 2 * v[i] * w[j]
        for i in range(n):
            row = h[i, k + 1 :]
            s = 0.0
            for j in range(m):
                s += row[j] * v[j]
            for j in range(m):
                row[j] -= 2 * s * v[j]
    return np.triu(h, -1)
