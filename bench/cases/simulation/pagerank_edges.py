import numpy as np
import scipy.sparse
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(source: Array, target: Array, degree: Array, rank: Array, share: Array, parts: Array) -> Array:
    n, edges = len(rank), len(source)
    rank[:] = 1 / n
    for _ in range(10):
        for v in prange(n):
            share[v] = np.float32(0.85) * rank[v] / np.float32(degree[v])
        for t in prange(2):
            part = parts[t]
            part[:] = 0
            for e in range(np.uint64(t * edges // 2), np.uint64((t + 1) * edges // 2)):
                part[np.uint32(target[e])] += share[np.uint32(source[e])]
        for v in prange(n):
            rank[v] = np.float32(0.15 / n) + parts[0, v] + parts[1, v]
    return rank


def case() -> Case:
    n = 50_000
    degree = uniform(n, dtype=np.int32, low=1, high=24)
    source = np.repeat(np.arange(n, dtype=np.int32), degree)
    target = ((n - 1) * uniform(len(source), low=0) ** 2).astype(np.int32)
    links = scipy.sparse.csr_array(((0.85 / degree[source]).astype(np.float32), (target, source)), (n, n))
    rank, share, parts = np.empty(n, np.float32), np.empty(n, np.float32), np.empty((2, n), np.float32)

    def sparse(*_: Array) -> Array:
        result: Array = np.full(n, 1 / n, np.float32)
        for _step in range(10):
            result = links @ result
            result += np.float32(0.15 / n)
        return result

    peers = {"Numba": lambda source, target, degree: loops(source, target, degree, rank, share, parts), "SciPy": sparse}
    return Case([source, target, degree], peers)
