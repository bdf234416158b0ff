"""Removes radial lens distortion and vignetting from an 8-bit RGB image by bilinear resampling."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return rng.integers(10, 256, (600, 800, 3), dtype=np.uint8), 700.0, (0.18, -0.03)


def program(image: Array, focal: float, coeffs: tuple[float, float]) -> Array:
    h, w = image.shape[:2]
    k1, k2 = coeffs
    cy, cx = (h - 1) / 2, (w - 1) / 2
    x, y = np.meshgrid(np.arange(w) - cx, np.arange(h) - cy)
    r2 = (x**2 + y**2) / focal**2
    stretch = 1 + k1 * r2 + k2 * r2**2
    sx, sy = cx + x * stretch, cy + y * stretch
    inside = (sx >= 0) & (sx < w - 1) & (sy >= 0) & (sy < h - 1)
    sx, sy = sx[inside], sy[inside]
    j, i = sx.astype(int), sy.astype(int)
    fx, fy = (sx - j)[:, None], (sy - i)[:, None]
    top = image[i, j] * (1 - fx) + image[i, j + 1] * fx
    bottom = image[i + 1, j] * (1 - fx) + image[i + 1, j + 1] * fx
    out = np.zeros((h, w, 3))
    out[inside] = top * (1 - fy) + bottom * fy
    return out * ((1 + r2) ** 2 / 255)[..., None]


def for_numba(image: Array, focal: float, coeffs: tuple[float, float]) -> Array:
    h, w = image.shape[:2]
    k1, k2 = coeffs
    cy, cx = (h - 1) / 2, (w - 1) / 2
    out = np.zeros((h, w, 3))
    for row in prange(h):
        for col in range(w):
            x, y = col - cx, row - cy
            r2 = (x * x + y * y) / focal**2
            stretch = 1 + k1 * r2 + k2 * r2 * r2
            sx, sy = cx + x * stretch, cy + y * stretch
            if 0 <= sx < w - 1 and 0 <= sy < h - 1:
                j, i = int(sx), int(sy)
                fx, fy, gain = sx - j, sy - i, (1 + r2) ** 2 / 255
                for c in range(3):
                    top = image[i, j, c] * (1 - fx) + image[i, j + 1, c] * fx
                    bottom = image[i + 1, j, c] * (1 - fx) + image[i + 1, j + 1, c] * fx
                    out[row, col, c] = (top * (1 - fy) + bottom * fy) * gain
    return out
