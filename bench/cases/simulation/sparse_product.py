import numba
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cases import Array, Case, parallel_jit, uniform

SHARES = 2


@parallel_jit
def gustavson(
    m: int,
    _k: int,
    n: int,
    a_start: Array,
    a_column: Array,
    a: Array,
    b_start: Array,
    b_column: Array,
    b: Array,
    c_start: Array,
    c_column: Array,
) -> Array:
    c = np.empty(c_column.size, np.float32)
    for share in numba.prange(SHARES):
        row = np.zeros(n, np.float32)
        for i in range(share * m // SHARES, (share + 1) * m // SHARES):
            # Unsigned indices spare the test for negative ones.
            for p in range(np.uint32(a_start[i]), np.uint32(a_start[i + 1])):
                k, value = a_column[p], a[p]
                for q in range(np.uint32(b_start[k]), np.uint32(b_start[k + 1])):
                    row[np.uint32(b_column[q])] += value * b[q]
            for p in range(np.uint32(c_start[i]), np.uint32(c_start[i + 1])):
                j = np.uint32(c_column[p])
                c[p] = row[j]
                row[j] = 0
    return c


def case() -> Case:
    # An operator on scattered points times a prolongator from every fourth point, as in algebraic multigrid.
    n = 24000
    points = uniform(n, 3, dtype=np.float64, low=0, high=1)
    points = points[np.lexsort((points[:, 0], np.floor(points[:, 1] * 20), np.floor(points[:, 2] * 20)))]
    fine, coarse = KDTree(points), KDTree(points[::4])
    patterns = []
    for other, reach in ((fine, 0.06), (coarse, 0.07)):
        near = fine.sparse_distance_matrix(other, reach, output_type="ndarray")
        patterns.append(sparse.csr_matrix((np.ones(near.size), (near["i"], near["j"])), shape=(n, other.n)))
    a, b = patterns
    c = a @ b
    c.sort_indices()
    arguments = [n, n, coarse.n, a.indptr, a.indices, uniform(a.nnz), b.indptr, b.indices, uniform(b.nnz)]
    return Case([*arguments, c.indptr, c.indices], {"numba": gustavson}, tolerance=1e-5)
