import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(table: Array, scale: Array, bias: Array, ids: Array, weight: Array, offsets: Array, out: Array) -> Array:
    for b in prange(out.shape[0]):
        for d in range(out.shape[1]):
            out[b, d] = 0
        for k in range(offsets[b], offsets[b + 1]):
            row = ids[k]
            factor, shift = weight[k] * scale[row], weight[k] * bias[row]
            for d in range(out.shape[1]):
                out[b, d] += factor * np.float32(table[row, d]) + shift
    return out


def case() -> Case:
    rows, width, bags = 100_000, 128, 4096
    table = uniform(rows, width, dtype=np.uint8, low=0, high=256)
    scale, bias = uniform(rows, low=0.004, high=0.008), uniform(rows, low=-1, high=-0.5, seed=1)
    offsets = np.zeros(bags + 1, np.int32)
    offsets[1:] = uniform(bags, dtype=np.int32, low=1, high=60).cumsum()
    ids = uniform(int(offsets[-1]), dtype=np.int32, low=0, high=rows)
    weight = uniform(len(ids), low=0, high=1, seed=1)
    # PyTorch keeps each row's scale and bias at the end of the row.
    packed = torch.from_numpy(np.hstack([table, np.stack([scale, bias], 1).view(np.uint8)]))
    out = np.empty((bags, width), np.float32)

    def pytorch(table: Array, scale: Array, bias: Array, ids: Array, weight: Array, offsets: Array) -> torch.Tensor:
        result: torch.Tensor = torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
            packed,
            torch.from_numpy(ids),
            torch.from_numpy(offsets),
            per_sample_weights=torch.from_numpy(weight),
            include_last_offset=True,
        )
        return result

    peers = {
        "PyTorch": pytorch,
        "Numba": lambda table, scale, bias, ids, weight, offsets: loops(table, scale, bias, ids, weight, offsets, out),
    }
    return Case([table, scale, bias, ids, weight, offsets], peers)
