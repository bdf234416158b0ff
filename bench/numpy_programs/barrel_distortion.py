"""Radial lens distortion and vignetting correction of an 8-bit colour photo by bilinear resampling."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return rng.integers(0, 256, (600, 800, 3), dtype=np.uint8), 700.0, (0.12, -0.03)


def program(photo: Array, focal: float, coeffs: tuple[float, float], vignette: float = 0.3) -> Array:
    h, w, _ = photo.shape
    k1, k2 = coeffs
    cx, cy = (w - 1) / 2, (h - 1) / 2
    u, v = np.meshgrid(np.arange(w) - cx, np.arange(h) - cy)
    r2 = (u**2 + v**2) / focal**2
    stretch = 1 + k1 * r2 + k2 * r2**2
    x, y = cx + u * stretch, cy + v * stretch
    inside = (x >= 0) & (x < w - 1) & (y >= 0) & (y < h - 1)
    x0 = np.clip(x.astype(int), 0, w - 2)
    y0 = np.clip(y.astype(int), 0, h - 2)
    fx, fy = (x - x0)[..., None], (y - y0)[..., None]
    top = photo[y0, x0] * (1 - fx) + photo[y0, x0 + 1] * fx
    bottom = photo[y0 + 1, x0] * (1 - fx) + photo[y0 + 1, x0 + 1] * fx
    out = (top * (1 - fy) + bottom * fy) * (1 + vignette * r2[..., None]) / 255
    out[~inside] = 0
    return out


def for_numba(photo: Array, focal: float, coeffs: tuple[float, float], vignette: float = 0.3) -> Array:
    h, w, channels = photo.shape
    k1, k2 = coeffs
    cx, cy = (w - 1) / 2, (h - 1) / 2
    out = np.zeros((h, w, channels))
    for i in prange(h):
        for j in range(w):
            u, v = j - cx, i - cy
            r2 = (u * u + v * v) / focal**2
            stretch = 1 + k1 * r2 + k2 * r2 * r2
            x, y = cx + u * stretch, cy + v * stretch
            if 0 <= x < w - 1 and 0 <= y < h - 1:
                x0, y0 = int(x), int(y)
                fx, fy = x - x0, y - y0
                gain = (1 + vignette * r2) / 255
                for c in range(channels):
                    top = photo[y0, x0, c] * (1 - fx) + photo[y0, x0 + 1, c] * fx
                    bottom = photo[y0 + 1, x0, c] * (1 - fx) + photo[y0 + 1, x0 + 1, c] * fx
                    out[i, j, c] = (top * (1 - fy) + bottom * fy) * gain
    return out
