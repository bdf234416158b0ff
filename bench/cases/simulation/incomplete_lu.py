import numpy as np
from scipy import sparse

from cases import Array, Case, jit, uniform


@jit
def eliminate(start: Array, column: Array, diagonal: Array, a: Array) -> Array:
    lu = a.copy()
    place = np.full(diagonal.size, -1, np.int32)
    for i in range(diagonal.size):
        for p in range(start[i], start[i + 1]):
            place[column[p]] = p
        for p in range(start[i], diagonal[i]):
            k = column[p]
            factor = lu[p] / lu[diagonal[k]]
            lu[p] = factor
            # Unsigned indices spare the test for negative ones.
            for q in range(np.uint32(diagonal[k] + 1), np.uint32(start[k + 1])):
                target = place[np.uint32(column[q])]
                if target >= 0:
                    lu[np.uint32(target)] -= factor * lu[q]
        for p in range(start[i], start[i + 1]):
            place[column[p]] = -1
    return lu


def case() -> Case:
    # The pattern of trilinear elements on a brick.
    x, y, z = (sparse.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(n, n)) for n in (30, 26, 22))
    pattern = sparse.kron(sparse.kron(z, y, "csr"), x, "csr")
    pattern.sort_indices()
    row = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
    diagonal = np.flatnonzero(pattern.indices == row).astype(np.int32)
    a = uniform(pattern.nnz, dtype=np.float64, low=-1, high=-0.2)
    a[diagonal] = 18
    arguments = [pattern.indptr.astype(np.int32), pattern.indices.astype(np.int32), diagonal, a]
    return Case(arguments, {"numba": eliminate}, tolerance=1e-12)
