"""Labels the connected pores of a binary micrograph with union-find and measures their sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return (rng.random((320, 320)) < 0.57,)


def find(parent: Array, a: Any) -> Any:
    while parent[a] != a:
        parent[a] = parent[parent[a]]
        a = parent[a]
    return a


def union(parent: Array, a: int, b: int) -> None:
    ra, rb = find(parent, a), find(parent, b)
    if ra != rb:
        parent[max(ra, rb)] = min(ra, rb)


def program(pore: Array) -> tuple[Array, Array]:
    h, w = pore.shape
    parent = np.arange(h * w)
    for i in range(h):
        for j in range(w):
            if not pore[i, j]:
                continue
            if i > 0 and pore[i - 1, j]:
                union(parent, i * w + j, (i - 1) * w + j)
            if j > 0 and pore[i, j - 1]:
                union(parent, i * w + j, i * w + j - 1)
    labels = np.zeros(h * w, dtype=np.int64)
    count = 0
    for p in np.flatnonzero(pore):
        root = find(parent, p)
        if root == p:
            count += 1
            labels[p] = count
        else:
            labels[p] = labels[root]
    return labels.reshape(h, w), np.bincount(labels)[1:]


def for_numba(pore: Array) -> tuple[Array, Array]:
    h, w = pore.shape
    flat = pore.ravel()
    parent = np.arange(h * w)
    for i in range(h):
        for j in range(w):
            p = i * w + j
            if not flat[p]:
                continue
            for side in range(2):
                b = p - w if side == 0 else p - 1
                if (i if side == 0 else j) == 0 or not flat[b]:
                    continue
                a = p
                while parent[a] != a:
                    parent[a] = parent[parent[a]]
                    a = parent[a]
                while parent[b] != b:
                    parent[b] = parent[parent[b]]
                    b = parent[b]
                parent[max(a, b)] = min(a, b)
    labels = np.zeros(h * w, dtype=np.int64)
    count = 0
    for p in range(h * w):
        if flat[p]:
            if parent[p] == p:
                count += 1
                labels[p] = count
            else:
                labels[p] = labels[parent[p]]
    return labels.reshape(h, w), np.bincount(labels)[1:]
