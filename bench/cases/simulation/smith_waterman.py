import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

OPEN, EXTEND = 11, 1


@parallel_jit
def loops(query: Array, subjects: Array, substitution: Array, best: Array) -> Array:
    for b in prange(subjects.shape[0]):
        h, e = np.zeros(query.size, np.int32), np.zeros(query.size, np.int32)
        top = 0
        for j in range(subjects.shape[1]):
            scores = substitution[subjects[b, j]]
            diagonal, above, f = 0, 0, 0
            for i in range(query.size):
                gap = max(e[i] - EXTEND, h[i] - OPEN)
                f = max(f - EXTEND, above - OPEN)
                above = max(diagonal + scores[query[i]], 0, gap, f)
                diagonal = h[i]
                h[i], e[i] = above, gap
                top = max(top, above)
        best[b] = top
    return best


def case() -> Case:
    substitution = uniform(20, 20, dtype=np.int32, low=-4, high=3)
    substitution = np.minimum(substitution, substitution.T)
    np.fill_diagonal(substitution, uniform(20, dtype=np.int32, low=4, high=12))
    query, subjects = uniform(180, dtype=np.uint8, low=0, high=20), uniform(128, 250, dtype=np.uint8, low=0, high=20)
    best = np.empty(len(subjects), np.int32)
    peers = {"Numba": lambda query, subjects, substitution: loops(query, subjects, substitution, best)}
    return Case([query, subjects, substitution], peers, tolerance=0)
