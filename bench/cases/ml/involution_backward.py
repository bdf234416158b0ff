"""A 7 by 7 involution in the second stage of a RedNet."""

import numba
import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


def with_torch(image: Array, filters: Array, dout: Array) -> tuple[Array, Array]:
    taps, height, width = filters.shape[3:]
    r = taps // 2
    f, d = torch.from_numpy(filters), torch.from_numpy(dout)
    padded = functional.pad(torch.from_numpy(image), (r, r, r, r))
    dpadded, dfilter = torch.zeros_like(padded), torch.empty_like(f)
    # One shift at a time stays in cache, where unfold would make 49 copies of the image.
    for i in range(taps):
        for j in range(taps):
            dpadded[..., i : i + height, j : j + width].addcmul_(d, f[:, :, i, j].unsqueeze(2))
            dfilter[:, :, i, j] = (d * padded[..., i : i + height, j : j + width]).sum(2)
    return dpadded[..., r : r + height, r : r + width].contiguous().numpy(), dfilter.numpy()


@parallel_jit
def with_numba(image: Array, filters: Array, dout: Array) -> tuple[Array, Array]:
    batch, groups, channels, height, width = image.shape
    taps = filters.shape[2]
    r = taps // 2
    pitch = width + 2 * r
    span = height * pitch
    dimage, dfilter = np.empty_like(image), np.empty_like(filters)
    for task in numba.prange(batch * groups):
        b, g = task // groups, task % groups
        # With one pitch for all planes a shift is a flat offset, so the inner loops are long.
        padded = np.zeros((channels, span + taps * pitch), np.float32)
        dpadded = np.zeros((channels, span + taps * pitch), np.float32)
        d = np.zeros((channels, span), np.float32)
        f, df = np.zeros(span, np.float32), np.empty(span, np.float32)
        for c in range(channels):
            for y in range(height):
                for x in range(width):
                    padded[c, (y + r) * pitch + x + r] = image[b, g, c, y, x]
                    d[c, y * pitch + x] = dout[b, g, c, y, x]
        for i in range(taps):
            for j in range(taps):
                for y in range(height):
                    for x in range(width):
                        f[y * pitch + x] = filters[b, g, i, j, y, x]
                df[:] = 0
                for c in range(channels):
                    source, target = padded[c, i * pitch + j :], dpadded[c, i * pitch + j :]
                    for p in range(span):
                        df[p] += d[c, p] * source[p]
                        target[p] += d[c, p] * f[p]
                for y in range(height):
                    for x in range(width):
                        dfilter[b, g, i, j, y, x] = df[y * pitch + x]
        for c in range(channels):
            for y in range(height):
                for x in range(width):
                    dimage[b, g, c, y, x] = dpadded[c, (y + r) * pitch + x + r]
    return dimage, dfilter


def case() -> Case:
    arguments = [uniform(4, 8, 16, 28, 28), uniform(4, 8, 7, 7, 28, 28), uniform(4, 8, 16, 28, 28, seed=1)]
    return Case(arguments, {"torch": with_torch, "numba": with_numba})
