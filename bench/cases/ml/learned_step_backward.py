import math

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def planes(x: Array, dy: Array, inverse: Array, lowest: np.float32, highest: np.float32) -> tuple[Array, Array]:
    batch, channels, points = x.shape
    dx = np.empty_like(x)
    sums = np.empty((batch, channels), np.float32)
    for b in numba.prange(batch):
        for c in range(channels):
            total, scale = np.float32(0), inverse[c]
            for p in range(points):
                level, g = x[b, c, p] * scale, dy[b, c, p]
                inside = (lowest < level) & (level < highest)
                dx[b, c, p] = g if inside else np.float32(0)
                total += g * (np.rint(level) - level if inside else min(max(level, lowest), highest))
            sums[b, c] = total
    return dx, sums


def with_numba(x: Array, dy: Array, step: Array, lowest: float, highest: float) -> tuple[Array, Array]:
    flat = (*x.shape[:2], -1)
    # The reciprocal is taken outside fastmath, so that every peer rounds to the same level.
    dx, sums = planes(x.reshape(flat), dy.reshape(flat), 1 / step, np.float32(lowest), np.float32(highest))
    return dx.reshape(x.shape), sums.sum(0) / math.sqrt(x[0, 0].size * highest)


def with_torch(x: Array, dy: Array, step: Array, lowest: float, highest: float) -> tuple[Array, Array]:
    g = torch.from_numpy(dy)
    level = torch.from_numpy(x) * torch.from_numpy(1 / step)[:, None, None]
    dx = torch.ops.aten.hardtanh_backward(g, level, lowest, highest)
    rounded = level.clamp(lowest, highest).round_()
    dstep = rounded.mul_(g).addcmul_(dx, level, value=-1).sum((0, 2, 3)) / math.sqrt(x[0, 0].size * highest)
    return dx.numpy(), dstep.numpy()


def case() -> Case:
    shape = (16, 128, 28, 28)
    step = uniform(128, low=0.08, high=0.15)
    return Case([uniform(*shape), uniform(*shape, seed=1), step, -8.0, 7.0], {"numba": with_numba, "torch": with_torch})
