import numpy as np
from numba import prange
from scipy.sparse import csr_array

from cases import Array, Case, parallel_jit, uniform

PARTS = 2


@parallel_jit
def loops(start: Array, column: Array, value: Array, x: Array, partial: Array, y: Array) -> Array:
    rows = x.shape[0]
    for part in prange(PARTS):
        mine = partial[part]
        mine[:] = 0
        for r in range(part * rows // PARTS, (part + 1) * rows // PARTS):
            scale = x[r]
            for k in range(start[r], start[r + 1]):
                mine[column[k]] += value[k] * scale
    for c in prange(y.shape[0]):
        total = 0.0
        for part in range(PARTS):
            total += partial[part, c]
        y[c] = total
    return y


def case() -> Case:
    rows, columns = 50000, 20000
    lengths = uniform(rows, dtype=np.int32, low=5, high=76)
    start = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    entries = int(start[-1])
    # Some features are far more common than others.
    column = (columns * uniform(entries, dtype=np.float64, low=0, high=1, seed=1) ** 2).astype(np.int32)
    matrix = csr_array((uniform(entries, dtype=np.float64), column, start), shape=(rows, columns))
    matrix.sum_duplicates()
    transposed = matrix.T
    partial, y = np.empty((PARTS, columns)), np.empty(columns)
    peers = {
        "SciPy": lambda start, column, value, x, _: transposed @ x,
        "Numba": lambda start, column, value, x, _: loops(start, column, value, x, partial, y),
    }
    x = uniform(rows, dtype=np.float64, seed=2)
    return Case([matrix.indptr, matrix.indices, matrix.data, x, columns], peers, tolerance=1e-10)
