"""Reduces the colours of an image to a small palette with Lloyd's k-means iterations."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    colours = rng.uniform(0.15, 0.85, (10, 3))
    image = colours[rng.integers(0, 10, (150, 200))] + rng.normal(0, 0.05, (150, 200, 3))
    return image, 10, 8


def program(image: Array, k: int, rounds: int) -> tuple[Array, Array]:
    pixels = image.reshape(-1, 3)
    palette = pixels[:: len(pixels) // k][:k].copy()
    for _ in range(rounds):
        labels = np.argmin(((pixels[:, None] - palette) ** 2).sum(axis=2), axis=1)
        for c in range(k):
            members = labels == c
            if members.any():
                palette[c] = pixels[members].mean(axis=0)
    return palette, labels.reshape(image.shape[:2])


def for_numba(image: Array, k: int, rounds: int) -> tuple[Array, Array]:
    pixels = image.reshape(-1, 3)
    n = len(pixels)
    palette = pixels[:: n // k][:k].copy()
    labels = np.zeros(n, np.int64)
    for _ in range(rounds):
        for i in prange(n):
            best, arg = 1e300, 0
            for c in range(k):
                d = 0.0
                for ch in range(3):
                    d += (pixels[i, ch] - palette[c, ch]) ** 2
                if d < best:
                    best, arg = d, c
            labels[i] = arg
        sums, counts = np.zeros((k, 3)), np.zeros(k)
        for i in range(n):
            counts[labels[i]] += 1
            for ch in range(3):
                sums[labels[i], ch] += pixels[i, ch]
        for c in range(k):
            if counts[c] > 0:
                for ch in range(3):
                    palette[c, ch] = sums[c, ch] / counts[c]
    return palette, labels.reshape(image.shape[0], image.shape[1])
