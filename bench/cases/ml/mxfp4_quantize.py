"""A 1024 by 2880 weight matrix, in blocks along its rows."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(w: Array) -> tuple[Array, Array]:
    values = torch.from_numpy(w)
    m = values.abs()
    exponent = ((m.amax(2, keepdim=True).view(torch.int32) >> 23) - 2).clamp_(min=0)
    m *= ((254 - exponent) << 23).view(torch.float32)
    code = (values < 0).view(torch.uint8) << 3
    for above in (m > 0.25, m >= 0.75, m > 1.25, m >= 1.75, m > 2.5, m >= 3.5, m > 5):
        code += above.view(torch.uint8)
    return (code[..., ::2] | code[..., 1::2] << 4).numpy(), exponent.squeeze(2).to(torch.uint8).numpy()


@parallel_jit
def with_numba(w: Array) -> tuple[Array, Array]:
    rows, blocks, _ = w.shape
    bits = w.reshape(rows, blocks * 32).view(np.int32)
    packed, scale = np.empty((rows, blocks * 16), np.uint8), np.empty((rows, blocks), np.uint8)
    inverse = ((254 - np.arange(254)) << 23).astype(np.int32).view(np.float32)
    for r in numba.prange(rows):
        scaled, code = np.empty(blocks * 32, np.float32), np.empty(blocks * 32, np.uint8)
        for b in range(blocks):
            # Magnitudes sort as their bits do, and an integer maximum vectorizes.
            largest = np.int32(0)
            for i in range(32):
                largest = max(largest, np.int32(bits[r, 32 * b + i] & 0x7FFFFFFF))
            exponent = max(int(largest >> 23) - 2, 0)
            scale[r, b] = exponent
            factor = inverse[exponent]
            for i in range(32):
                scaled[32 * b + i] = w[r, b, i] * factor
        for i in range(blocks * 32):
            m = abs(scaled[i])
            low = (m > 0.25) + (m >= 0.75) + (m > 1.25) + (m >= 1.75)
            code[i] = low + (m > 2.5) + (m >= 3.5) + (m > 5.0) + 8 * (scaled[i] < 0)
        for p in range(blocks * 16):
            packed[r, p] = code[2 * p] | code[2 * p + 1] << 4
    return packed.reshape(rows, blocks, 16), scale


def case() -> Case:
    w = uniform(1024, 90, 32) * np.exp(uniform(1024, 90, 1, low=-5, high=0))
    return Case([w], {"torch": with_torch, "numba": with_numba}, tolerance=0)
