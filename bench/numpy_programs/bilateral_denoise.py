"""Edge-preserving bilateral filter of a float32 grey image."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    y, x = np.mgrid[:480, :640]
    image = 0.3 + 0.4 * ((x // 60 + y // 60) % 2) + rng.normal(0, 0.04, x.shape)
    return (image.astype(np.float32),)


def program(image: Array, radius: int = 3, sigma_space: float = 2.0, sigma_range: float = 0.1) -> Array:
    h, w = image.shape
    padded = np.pad(image, radius, mode="edge")
    total = np.zeros_like(image)
    norm = np.zeros_like(image)
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            shifted = padded[radius + dy : radius + dy + h, radius + dx : radius + dx + w]
            spatial = (dx * dx + dy * dy) / (2 * sigma_space**2)
            weight = np.exp(-spatial - (shifted - image) ** 2 / (2 * sigma_range**2))
            total += weight * shifted
            norm += weight
    return total / norm


def for_numba(image: Array, radius: int = 3, sigma_space: float = 2.0, sigma_range: float = 0.1) -> Array:
    h, w = image.shape
    out = np.empty_like(image)
    ks = np.float32(0.5 / sigma_space**2)
    kr = np.float32(0.5 / sigma_range**2)
    for y in prange(h):
        for x in range(w):
            total = np.float32(0)
            norm = np.float32(0)
            for dy in range(-radius, radius + 1):
                yy = min(max(np.int64(y) + dy, 0), h - 1)
                for dx in range(-radius, radius + 1):
                    v = image[yy, min(max(x + dx, 0), w - 1)]
                    d = v - image[y, x]
                    weight = np.exp(-ks * np.float32(dx * dx + dy * dy) - kr * d * d)
                    total += weight * v
                    norm += weight
            out[y, x] = total / norm
    return out
