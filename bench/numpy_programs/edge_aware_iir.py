"""Edge-preserving smoothing of a float32 image by forward and backward recursive filters on rows and columns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    blocks = np.kron(rng.uniform(0.2, 0.9, (12, 16)), np.ones((60, 60)))
    return (blocks + rng.uniform(-0.05, 0.05, blocks.shape)).astype(np.float32), 12.0, 0.4


def program(image: Array, sigma_s: float, sigma_r: float, passes: int = 3) -> Array:
    h, w = image.shape
    dx = 1 + sigma_s / sigma_r * np.abs(np.diff(image, axis=1))
    dy = 1 + sigma_s / sigma_r * np.abs(np.diff(image, axis=0))
    out = image.copy()
    for p in range(passes):
        decay = -(2.0**0.5) * 2**p / sigma_s
        ax, ay = np.exp(decay * dx), np.exp(decay * dy)
        for j in range(1, w):
            out[:, j] += ax[:, j - 1] * (out[:, j - 1] - out[:, j])
        for j in range(w - 2, -1, -1):
            out[:, j] += ax[:, j] * (out[:, j + 1] - out[:, j])
        for i in range(1, h):
            out[i, :] += ay[i - 1, :] * (out[i - 1, :] - out[i, :])
        for i in range(h - 2, -1, -1):
            out[i, :] += ay[i, :] * (out[i + 1, :] - out[i, :])
    return out


def for_numba(image: Array, sigma_s: float, sigma_r: float, passes: int = 3) -> Array:
    h, w = image.shape
    out = image.copy()
    ax, ay = np.empty((h, w - 1), np.float32), np.empty((h - 1, w), np.float32)
    ratio = np.float32(sigma_s / sigma_r)
    for p in range(passes):
        decay = np.float32(-(2.0**0.5) * 2**p / sigma_s)
        for i in prange(h):
            for j in range(w - 1):
                ax[i, j] = np.exp(decay * (np.float32(1) + ratio * abs(image[i, j + 1] - image[i, j])))
            for j in range(1, w):
                out[i, j] += ax[i, j - 1] * (out[i, j - 1] - out[i, j])
            for j in range(w - 2, -1, -1):
                out[i, j] += ax[i, j] * (out[i, j + 1] - out[i, j])
        for i in prange(h - 1):
            for j in range(w):
                ay[i, j] = np.exp(decay * (np.float32(1) + ratio * abs(image[i + 1, j] - image[i, j])))
        for i in range(1, h):
            for j in range(w):
                out[i, j] += ay[i - 1, j] * (out[i - 1, j] - out[i, j])
        for i in range(h - 2, -1, -1):
            for j in range(w):
                out[i, j] += ay[i, j] * (out[i + 1, j] - out[i, j])
    return out
