import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(edges: Array, reach: Array) -> Array:
    n = len(edges)
    for i in range(n):
        for j in range(n):
            reach[i, j] = edges[i, j]
    for k in range(n):
        # A copy cannot alias the row that is written, so the loop is vectorized.
        through = reach[k].copy()
        for i in range(n):
            if reach[i, k]:
                for j in range(n):
                    reach[i, j] |= through[j]
    return reach


def case() -> Case:
    n = 768
    edges = (uniform(n, n, low=0, high=1) < 3 / n).astype(np.uint8)
    reach = np.empty_like(edges)
    return Case([edges], {"Numba": lambda edges: loops(edges, reach)}, 0)
