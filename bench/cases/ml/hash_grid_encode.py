"""The input encoding of a neural radiance field, with 16 levels of two features."""

import numba
import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


def with_torch(points: Array, table: Array, resolution: Array) -> Array:
    levels, entries, features = table.shape
    axes, tables = torch.from_numpy(points).T.contiguous(), torch.from_numpy(table)
    primes = torch.tensor([1, 2654435761, 805459861]).view(3, 1)
    code = torch.empty(len(points), levels, features)
    for level in range(levels):
        position = axes * float(resolution[level])
        cell = position.floor()
        fraction, low = position - cell, cell.long() * primes
        hx, hy, hz = torch.stack((low, low + primes), 1) & (entries - 1)
        wx, wy, wz = torch.stack((1 - fraction, fraction), 1)
        slots = (hx[:, None, None] ^ hy[:, None] ^ hz).view(8, -1).T
        weights = (wx[:, None, None] * wy[:, None] * wz).view(8, -1).T
        code[:, level] = functional.embedding_bag(slots, tables[level], mode="sum", per_sample_weights=weights)
    return np.asarray(code.numpy())


@parallel_jit
def with_numba(points: Array, table: Array, resolution: Array) -> Array:
    levels, entries, _ = table.shape
    code = np.empty((len(points), levels, 2), np.float32)
    one = np.float32(1)
    # A level at a time, so that its table stays in cache.
    for level in numba.prange(levels):
        rows, scale = table[level], resolution[level]
        for n in range(len(points)):
            x, y, z = points[n, 0] * scale, points[n, 1] * scale, points[n, 2] * scale
            cx, cy, cz = int(x), int(y), int(z)
            fx, fy, fz = x - np.float32(cx), y - np.float32(cy), z - np.float32(cz)
            first, second = np.float32(0), np.float32(0)
            for corner in range(8):
                i, j, k = corner >> 2, corner >> 1 & 1, corner & 1
                slot = np.uint64(((cx + i) ^ (cy + j) * 2654435761 ^ (cz + k) * 805459861) & (entries - 1))
                weight = (fx if i else one - fx) * (fy if j else one - fy) * (fz if k else one - fz)
                first += weight * rows[slot, 0]
                second += weight * rows[slot, 1]
            code[n, level, 0], code[n, level, 1] = first, second
    return code


def case() -> Case:
    resolution = np.round(np.geomspace(16, 512, 16)).astype(np.float32)
    arguments = [uniform(32768, 3, low=0), uniform(16, 1 << 15, 2), resolution]
    # A fused multiply-add moves a fraction by up to half an ulp of a position near 512.
    return Case(arguments, {"torch": with_torch, "numba": with_numba}, tolerance=3e-4)
