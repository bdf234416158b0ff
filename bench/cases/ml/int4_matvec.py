import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(packed: Array, scale: Array, x: Array, y: Array) -> Array:
    eight = np.float32(8)
    for n in prange(packed.shape[0]):
        total = np.float32(0)
        for g in range(packed.shape[1]):
            group = np.float32(0)
            for k in range(64):
                byte = packed[n, g, k]
                group += (np.float32(byte & 15) - eight) * x[g, k] + (np.float32(byte >> 4) - eight) * x[g, k + 64]
            total += scale[n, g] * group
        y[n] = total
    return y


def case() -> Case:
    rows, groups = 11008, 32
    packed = uniform(rows, groups, 64, dtype=np.uint8, low=0, high=256)
    scale = uniform(rows, groups, low=0.001, high=0.01)
    y = np.empty(rows, np.float32)

    # PyTorch is fast only in bf16, hence the tolerance. It gets the constant weights in its own layout beforehand.
    levels = torch.from_numpy(np.concatenate([packed & 15, packed >> 4], axis=2).reshape(rows, -1)).int()
    weights = torch.ops.aten._convert_weight_to_int4pack_for_cpu(levels, 1)
    scales_and_zeros = torch.stack([torch.from_numpy(scale).T, torch.zeros(groups, rows)], dim=2).bfloat16()
    peers = {
        "PyTorch": lambda _packed, _scale, x: torch.ops.aten._weight_int4pack_mm_for_cpu(
            torch.from_numpy(x).view(1, -1).bfloat16(), weights, 128, scales_and_zeros
        )[0].float(),
        "Numba": lambda packed, scale, x: loops(packed, scale, x, y),
    }
    return Case([packed, scale, uniform(groups, 128)], peers, tolerance=1e-2)
