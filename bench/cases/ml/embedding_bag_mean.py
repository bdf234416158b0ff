import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(table: Array, ids: Array, offsets: Array, pooled: Array) -> Array:
    for b in prange(pooled.shape[0]):
        total = pooled[b]
        total[:] = 0
        for p in range(offsets[b], offsets[b + 1]):
            row = table[ids[p]]
            for d in range(row.size):
                total[d] += row[d]
        share = np.float32(1 / max(offsets[b + 1] - offsets[b], 1))
        for d in range(total.size):
            total[d] *= share
    return pooled


def bags(table: Array, ids: Array, offsets: Array) -> torch.Tensor:
    starts = torch.from_numpy(offsets)
    # PyTorch has a fast path for sums only.
    sums = torch.nn.functional.embedding_bag(
        torch.from_numpy(ids), torch.from_numpy(table), starts, mode="sum", include_last_offset=True
    )
    return sums.div_(starts.diff().clamp_(min=1).float()[:, None])


def case() -> Case:
    rows, width, batch = 100_000, 64, 4096
    offsets = np.concatenate([[0], np.cumsum(uniform(batch, dtype=np.int64, low=0, high=60))])
    ids = (rows * uniform(int(offsets[-1]), dtype=np.float64, low=0) ** 3).astype(np.int64)
    pooled = np.empty((batch, width), np.float32)
    peers = {"PyTorch": bags, "Numba": lambda table, ids, offsets: loops(table, ids, offsets, pooled)}
    return Case([uniform(rows, width), ids, offsets], peers)
