import numpy as np
import scipy.sparse
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(blocks: Array, column: Array, first: Array, x: Array, y: Array) -> Array:
    for i in prange(len(y)):
        a = b = c = 0.0
        for e in range(first[i], first[i + 1]):
            j = column[e]
            u, v, w = x[j, 0], x[j, 1], x[j, 2]
            a += blocks[e, 0, 0] * u + blocks[e, 0, 1] * v + blocks[e, 0, 2] * w
            b += blocks[e, 1, 0] * u + blocks[e, 1, 1] * v + blocks[e, 1, 2] * w
            c += blocks[e, 2, 0] * u + blocks[e, 2, 1] * v + blocks[e, 2, 2] * w
        y[i, 0], y[i, 1], y[i, 2] = a, b, c
    return y


def case() -> Case:
    side = 24
    line = scipy.sparse.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(side, side))
    mesh = scipy.sparse.kron(scipy.sparse.kron(line, line, format="csr"), line, format="csr")
    mesh.sort_indices()
    column, first = mesh.indices.astype(np.int32), mesh.indptr.astype(np.int32)
    blocks, x = uniform(len(column), 3, 3, dtype=np.float64), uniform(side**3, 3, dtype=np.float64)
    matrix = scipy.sparse.bsr_matrix((blocks, column, first), shape=(x.size, x.size))
    y = np.empty_like(x)
    peers = {
        "SciPy": lambda blocks, column, first, x: (matrix @ x.ravel()).reshape(-1, 3),
        "Numba": lambda blocks, column, first, x: loops(blocks, column, first, x, y),
    }
    return Case([blocks, column, first, x], peers, tolerance=1e-12)
