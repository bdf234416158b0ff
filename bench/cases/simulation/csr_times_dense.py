import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(first: Array, column: Array, value: Array, x: Array, y: Array) -> Array:
    for r in prange(len(y)):
        for k in range(x.shape[1]):
            y[r, k] = 0
        for e in range(first[r], first[r + 1]):
            weight, c = value[e], column[e]
            for k in range(x.shape[1]):
                y[r, k] += weight * x[c, k]
    return y


def case() -> Case:
    nodes, width = 20000, 64
    random = np.random.default_rng(0)
    degree = np.minimum(6 * (1 + random.pareto(1.6, nodes)), 1000).astype(np.int64)
    edges = np.unique(np.repeat(np.arange(nodes), degree) * nodes + random.integers(0, nodes, degree.sum()))
    first = np.searchsorted(edges, np.arange(nodes + 1) * nodes).astype(np.int32)
    column, value = (edges % nodes).astype(np.int32), uniform(len(edges))
    y = np.empty((nodes, width), np.float32)

    def with_torch(first: Array, column: Array, value: Array, x: Array) -> torch.Tensor:
        rows, columns, values, dense, out = (torch.from_numpy(a) for a in (first, column, value, x, y))
        matrix = torch.sparse_csr_tensor(rows, columns, values, (nodes, nodes), check_invariants=False)
        return torch.addmm(out, matrix, dense, beta=0, out=out)

    peers = {"PyTorch": with_torch, "Numba": lambda first, column, value, x: loops(first, column, value, x, y)}
    return Case([first, column, value, uniform(nodes, width, seed=1)], peers)
