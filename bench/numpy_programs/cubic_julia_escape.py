"""Escape times of a cubic Julia set, iterating only the points that have not yet escaped."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shift = rng.uniform(-0.01, 0.01)
    return np.linspace(-1.3, 1.3, 700) + shift, np.linspace(-1.3, 1.3, 600), complex(0.3, 0.45), 50


def program(xs: Array, ys: Array, c: complex, max_iter: int) -> Array:
    z = (xs[None, :] + 1j * ys[:, None]).ravel()
    alive = np.arange(z.size)
    escape = np.full(z.size, max_iter, dtype=np.int32)
    for n in range(max_iter):
        z = z * z * z + c
        gone = z.real**2 + z.imag**2 > 4.0
        escape[alive[gone]] = n
        z, alive = z[~gone], alive[~gone]
        if z.size == 0:
            break
    return escape.reshape(len(ys), len(xs))


def for_numba(xs: Array, ys: Array, c: complex, max_iter: int) -> Array:
    escape = np.empty((len(ys), len(xs)), np.int32)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            z = complex(xs[j], ys[i])
            count = max_iter
            for n in range(max_iter):
                z = z * z * z + c
                if z.real**2 + z.imag**2 > 4.0:
                    count = n
                    break
            escape[i, j] = count
    return escape
