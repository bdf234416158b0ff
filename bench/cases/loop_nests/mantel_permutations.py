"""Ecological against geographic distance for 240 sites: the observed order and 499 shuffles."""

import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def standardized(a: Array) -> Array:
    n = len(a)
    total, squares = 0.0, 0.0
    for i in range(n):
        for j in range(i):
            total += a[i, j]
    mean = total / (n * (n - 1) / 2)
    for i in range(n):
        for j in range(i):
            squares += (a[i, j] - mean) ** 2
    result: Array = (a - np.float32(mean)) * np.float32(1 / np.sqrt(squares))
    return result


@parallel_jit
def with_numba(a: Array, b: Array, order: Array) -> Array:
    za, zb = standardized(a), standardized(b)
    labels = order.view(np.uint32)  # unsigned, so that no index is tested for wrapping around
    r = np.empty(len(order), np.float32)
    for p in numba.prange(len(order)):
        total = np.float32(0)
        for i in range(len(a)):
            row = za[labels[p, i]]
            for j in range(i):
                total += row[labels[p, j]] * zb[i, j]
        r[p] = total
    return r


def distances(points: Array) -> Array:
    return np.asarray(np.linalg.norm(points[:, None] - points, axis=2))


def case() -> Case:
    sites = uniform(240, 2)
    order = uniform(500, 240, dtype=np.float64).argsort(1).astype(np.int32)
    order[0] = np.arange(240)
    return Case([distances(sites + uniform(240, 2, seed=1) / 2), distances(sites), order], {"numba": with_numba})
