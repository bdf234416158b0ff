import numpy as np
import torch
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def serial(values: Array, segment: Array, total: Array) -> Array:
    for n in range(len(segment)):
        s = segment[n]
        for d in range(values.shape[1]):
            total[s, d] += values[n, d]
    return total


@parallel_jit
def halves(values: Array, segment: Array, total: Array) -> Array:
    middle = np.searchsorted(segment, segment[len(segment) // 2])
    for t in prange(2):
        start, end = (0, middle) if t == 0 else (middle, len(segment))
        serial(values[start:end], segment[start:end], total)
    return total


def case() -> Case:
    segment = np.sort(uniform(120_000, dtype=np.int32, low=0, high=5000))
    index = torch.from_numpy(segment).long()
    peers = {
        "Numba": halves,
        "PyTorch": lambda values, _, total: torch.from_numpy(total).index_add_(0, index, torch.from_numpy(values)),
    }
    return Case([uniform(120_000, 48), segment, np.zeros((5000, 48), np.float32)], peers)
