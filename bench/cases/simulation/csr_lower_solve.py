import numpy as np
import scipy.sparse

from cases import Array, Case, jit, uniform


@jit
def loops(starts: Array, columns: Array, values: Array, diagonal: Array, x: Array) -> Array:
    for i in range(x.shape[0]):
        row = x[i]
        for p in range(starts[i], starts[i + 1]):
            value, solved = values[p], x[columns[p]]
            for r in range(x.shape[1]):
                row[r] -= value * solved[r]
        for r in range(x.shape[1]):
            row[r] /= diagonal[i]
    return x


def case() -> Case:
    n = 40_000
    rows = np.repeat(np.arange(n), uniform(n, dtype=np.int64, low=4, high=20))
    columns = rows - uniform(rows.size, dtype=np.int64, low=1, high=1000)
    rows, columns = rows[columns >= 0], columns[columns >= 0]
    lower = scipy.sparse.csr_matrix((uniform(rows.size, dtype=np.float64, seed=1), (rows, columns)), (n, n))
    arguments = [
        lower.indptr.astype(np.int32),
        lower.indices.astype(np.int32),
        lower.data,
        uniform(n, dtype=np.float64, low=8, high=12, seed=2),
        uniform(n, 16, dtype=np.float64),
    ]
    return Case(arguments, {"Numba": loops}, tolerance=1e-10, restores=True)
