import numba
import numpy as np
import scipy.sparse

from cases import Array, Case, parallel_jit


@parallel_jit
def with_numba(n: int, start: Array, adjacent: Array) -> tuple[Array, Array]:
    triangles, coefficient = np.empty(n, np.int32), np.empty(n, np.float32)
    first, other = start.view(np.uint32), adjacent.view(np.uint32)  # spares the tests for negative indices
    for half in numba.prange(2):
        marked = np.zeros(n, np.uint8)
        for u in range(half * n // 2, (half + 1) * n // 2):
            for e in range(first[u], first[u + 1]):
                marked[other[e]] = 1
            links = 0
            for e in range(first[u], first[u + 1]):
                v = other[e]
                for f in range(first[v], first[v + 1]):
                    links += marked[other[f]]
            for e in range(first[u], first[u + 1]):
                marked[other[e]] = 0
            degree = start[u + 1] - start[u]
            triangles[u] = links // 2
            coefficient[u] = links / (degree * (degree - 1)) if degree > 1 else 0
    return triangles, coefficient


def case() -> Case:
    # A small world: most edges are local, and a tenth go anywhere.
    n, edges = 20000, 160000
    rng = np.random.default_rng(0)
    tail = rng.integers(0, n, edges)
    head = (tail + np.where(rng.random(edges) < 0.9, rng.integers(1, 25, edges), rng.integers(1, n, edges))) % n
    directed = scipy.sparse.csr_array((np.ones(edges), (tail, head)), shape=(n, n))
    graph = (directed + directed.T).tocsr()
    return Case([n, graph.indptr.astype(np.int32), graph.indices.astype(np.int32)], {"numba": with_numba})
