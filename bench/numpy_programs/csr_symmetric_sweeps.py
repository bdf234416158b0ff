"""Symmetric Gauss-Seidel sweeps, in place, on a diagonally dominant CSR matrix; returns the residual norm."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 4000
    rows = [np.union1d((i + rng.integers(-60, 61, rng.integers(3, 12))) % n, [i]) for i in range(n)]
    indptr = np.concatenate([[0], np.cumsum([len(r) for r in rows])]).astype(np.int32)
    indices = np.concatenate(rows).astype(np.int32)
    data = -rng.uniform(0.1, 1, len(indices))
    data[indices == np.repeat(np.arange(n), np.diff(indptr))] = -np.add.reduceat(data, indptr[:-1])
    return indptr, indices, data, rng.uniform(1, 2, n), np.zeros(n), 3


def relax_row(i: int, indptr: Array, indices: Array, data: Array, b: Array, x: Array) -> None:
    total, diagonal = b[i], 1.0
    for k in range(indptr[i], indptr[i + 1]):
        if indices[k] == i:
            diagonal = data[k]
        else:
            total -= data[k] * x[indices[k]]
    x[i] = total / diagonal


def program(indptr: Array, indices: Array, data: Array, b: Array, x: Array, sweeps: int) -> Any:
    n = len(b)
    for _ in range(sweeps):
        for i in range(n):
            relax_row(i, indptr, indices, data, b, x)
        for i in range(n - 1, -1, -1):
            relax_row(i, indptr, indices, data, b, x)
    residual = np.empty(n)
    for i in range(n):
        lo, hi = indptr[i], indptr[i + 1]
        residual[i] = b[i] - np.dot(data[lo:hi], x[indices[lo:hi]])
    return np.linalg.norm(residual)


def for_numba(indptr: Array, indices: Array, data: Array, b: Array, x: Array, sweeps: int) -> Any:
    n = len(b)
    for sweep in range(2 * sweeps):
        for step in range(n):
            i = step if sweep % 2 == 0 else n - 1 - step
            total, diagonal = b[i], 1.0
            for k in range(indptr[i], indptr[i + 1]):
                if indices[k] == i:
                    diagonal = data[k]
                else:
                    total -= data[k] * x[indices[k]]
            x[i] = total / diagonal
    norm2 = 0.0
    for i in range(n):
        r = b[i]
        for k in range(indptr[i], indptr[i + 1]):
            r -= data[k] * x[indices[k]]
        norm2 += r * r
    return np.sqrt(norm2)
