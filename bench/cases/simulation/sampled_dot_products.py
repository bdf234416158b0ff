import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(start: Array, column: Array, value: Array, p: Array, q: Array, out: Array) -> Array:
    for i in prange(p.shape[0]):
        for e in range(start[i], start[i + 1]):
            j = column[e]
            dot = np.float32(0)
            for k in range(p.shape[1]):
                dot += p[i, k] * q[j, k]
            out[e] = value[e] * dot
    return out


def case() -> Case:
    rows, columns, rank = 12_000, 8_000, 64
    rng = np.random.default_rng(0)
    lengths = np.minimum(rng.geometric(1 / 24, rows), columns)
    start = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    column = np.concatenate([np.sort(rng.choice(columns, n, replace=False)) for n in lengths]).astype(np.int32)
    value = uniform(column.size)
    out = np.empty_like(value)
    pattern = torch.sparse_csr_tensor(
        torch.from_numpy(start),
        torch.from_numpy(column),
        torch.from_numpy(value),
        (rows, columns),
        check_invariants=True,
    )
    sampled = pattern.clone()

    def pytorch(_start: Array, _column: Array, value: Array, p: Array, q: Array) -> torch.Tensor:
        torch.sparse.sampled_addmm(pattern, torch.from_numpy(p), torch.from_numpy(q).T, beta=0, out=sampled)
        return sampled.values().mul_(torch.from_numpy(value))

    peers = {"PyTorch": pytorch, "Numba": lambda start, column, value, p, q: loops(start, column, value, p, q, out)}
    return Case([start, column, value, uniform(rows, rank), uniform(columns, rank)], peers)
