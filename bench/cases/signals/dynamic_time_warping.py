import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(query: Array, templates: Array, cost: Array) -> Array:
    far = np.float32(1e30)
    for t in prange(templates.shape[0]):
        row = np.full(templates.shape[1], far, np.float32)
        for i in range(len(query)):
            diagonal = np.float32(0) if i == 0 else far
            left = far
            for j in range(len(row)):
                d = query[i] - templates[t, j]
                up = row[j]
                left = d * d + min(min(diagonal, up), left)
                row[j] = left
                diagonal = up
        cost[t] = row[-1]
    return cost


def case() -> Case:
    cost = np.empty(60, np.float32)
    return Case([uniform(300), uniform(60, 250)], {"Numba": lambda query, templates: loops(query, templates, cost)})
