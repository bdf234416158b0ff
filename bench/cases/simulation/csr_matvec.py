import warnings

import numpy as np
import scipy.sparse
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(start: Array, column: Array, value: Array, x: Array, y: Array) -> Array:
    for i in prange(len(y)):
        total = 0.0
        for k in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            total += value[k] * x[np.uint32(column[k])]
        y[i] = total
    return y


def case() -> Case:
    n = 100_000
    lengths = uniform(n, dtype=np.int32, low=5, high=36)
    start = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    rows = np.repeat(np.arange(n), lengths)
    column = ((rows + uniform(len(rows), dtype=np.int32, low=-2000, high=2000)) % n).astype(np.int32)
    matrix = scipy.sparse.csr_array((uniform(len(rows), dtype=np.float64, seed=1), column, start), (n, n))
    matrix.sum_duplicates()
    parts = [matrix.indptr, matrix.indices, matrix.data]
    offsets, columns, values = map(torch.from_numpy, parts)
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns that this layout is in beta.
        tensor = torch.sparse_csr_tensor(offsets, columns, values, (n, n))
    y = np.empty(n)
    peers = {
        "Numba": lambda start, column, value, x: loops(start, column, value, x, y),
        "SciPy": lambda _start, _column, _value, x: matrix @ x,
        "PyTorch": lambda _start, _column, _value, x: torch.mv(tensor, torch.from_numpy(x), out=torch.from_numpy(y)),
    }
    return Case([*parts, uniform(n, dtype=np.float64, seed=2)], peers, 1e-10)
