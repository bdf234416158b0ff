"""The second normalization of AlexNet."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def window_sum(a: torch.Tensor, radius: int) -> torch.Tensor:
    total = a.clone()
    for shift in range(1, radius + 1):
        total[:, shift:].add_(a[:, :-shift])
        total[:, :-shift].add_(a[:, shift:])
    return total


def with_torch(x: Array, dout: Array, radius: int, bias: float, alpha: float, beta: float) -> Array:
    # Written out, since autograd would go through padding and a 3-D average pool.
    v, gain = torch.from_numpy(x), alpha / (2 * radius + 1)
    scale = window_sum(v * v, radius).mul_(gain).add_(bias)
    direct = scale.log().mul_(-beta).exp_().mul_(torch.from_numpy(dout))
    spread = window_sum((direct * v).div_(scale), radius)
    return np.asarray(direct.addcmul_(v, spread, value=-2 * gain * beta).numpy())


@parallel_jit
def with_numba(x: Array, dout: Array, radius: int, bias: float, alpha: float, beta: float) -> Array:
    batch, channels, height, width = x.shape
    area = height * width
    v, g = x.reshape(batch, channels, area), dout.reshape(batch, channels, area)
    dx = np.empty_like(v)
    gain, offset, power = np.float32(alpha / (2 * radius + 1)), np.float32(bias), np.float32(-beta)
    factor = np.float32(2) * gain * power
    for b in numba.prange(batch):
        ratio, total = np.empty((channels, area), np.float32), np.empty(area, np.float32)
        for c in range(channels):
            total[:] = 0
            for k in range(max(c - radius, 0), min(c + radius + 1, channels)):
                for p in range(area):
                    total[p] += v[b, k, p] * v[b, k, p]
            for p in range(area):
                scale = offset + gain * total[p]
                dx[b, c, p] = g[b, c, p] * scale**power
                ratio[c, p] = dx[b, c, p] * v[b, c, p] / scale
        for c in range(channels):
            for k in range(max(c - radius, 0), min(c + radius + 1, channels)):
                for p in range(area):
                    dx[b, c, p] += factor * v[b, c, p] * ratio[k, p]
    return dx.reshape(x.shape)


def case() -> Case:
    x = np.maximum(uniform(8, 256, 27, 27, low=-100, high=200), 0)
    return Case([x, uniform(8, 256, 27, 27, seed=1), 2, 2.0, 1e-4, 0.75], {"torch": with_torch, "numba": with_numba})
