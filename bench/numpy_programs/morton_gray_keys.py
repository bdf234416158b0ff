"""Interleaves 3-D voxel coordinates into Morton keys, Gray-codes them and counts their set bits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return (rng.integers(0, 1 << 20, (1_000_000, 3)),)


def spread_bits(v: Array) -> Array:
    v = (v | (v << 32)) & 0x1F00000000FFFF
    v = (v | (v << 16)) & 0x1F0000FF0000FF
    v = (v | (v << 8)) & 0x100F00F00F00F00F
    v = (v | (v << 4)) & 0x10C30C30C30C30C3
    return (v | (v << 2)) & 0x1249249249249249


def popcount(v: Array) -> Array:
    v = v - ((v >> 1) & 0x5555555555555555)
    v = (v & 0x3333333333333333) + ((v >> 2) & 0x3333333333333333)
    v = (v + (v >> 4)) & 0x0F0F0F0F0F0F0F0F
    for shift in (8, 16, 32):
        v += v >> shift
    return v & 0x7F


def program(voxels: Array) -> tuple[Array, Array]:
    x, y, z = voxels.T
    key = spread_bits(x) | (spread_bits(y) << 1) | (spread_bits(z) << 2)
    gray = key ^ (key >> 1)
    return gray, popcount(gray).astype(np.uint8)


def for_numba(voxels: Array) -> tuple[Array, Array]:
    n = len(voxels)
    gray, bits = np.empty(n, np.int64), np.empty(n, np.uint8)
    for i in prange(n):
        key = 0
        for axis in range(3):
            v = voxels[i, axis]
            v = (v | (v << 32)) & 0x1F00000000FFFF
            v = (v | (v << 16)) & 0x1F0000FF0000FF
            v = (v | (v << 8)) & 0x100F00F00F00F00F
            v = (v | (v << 4)) & 0x10C30C30C30C30C3
            key |= ((v | (v << 2)) & 0x1249249249249249) << axis
        g = key ^ (key >> 1)
        gray[i] = g
        g = g - ((g >> 1) & 0x5555555555555555)
        g = (g & 0x3333333333333333) + ((g >> 2) & 0x3333333333333333)
        g = (g + (g >> 4)) & 0x0F0F0F0F0F0F0F0F
        g += g >> 8
        g += g >> 16
        g += g >> 32
        bits[i] = g & 0x7F
    return gray, bits
