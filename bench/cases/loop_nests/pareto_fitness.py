import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def by_objective(cost: Array) -> tuple[Array, Array]:
    n, objectives = cost.shape
    # With each objective in a row, one point meets all the others in vector lanes.
    columns = np.ascontiguousarray(cost.T)
    strength = np.empty(n, np.int32)
    partial = np.zeros((2, n), np.int32)
    for half in numba.prange(2):
        flags = np.empty(n, np.uint8)
        fitness = partial[half]
        for i in range(half * n // 2, (half + 1) * n // 2):
            flags[:] = 0
            for m in range(objectives):
                own, others = cost[i, m], columns[m]
                for j in range(n):
                    flags[j] |= (own < others[j]) | ((own > others[j]) << 1)
            count = 0
            for j in range(n):
                count += flags[j] == 1
            strength[i] = count
            for j in range(n):
                fitness[j] += count if flags[j] == 1 else 0
    return strength, partial[0] + partial[1]


def case() -> Case:
    return Case([uniform(3000, 4, low=0, high=1)], {"numba": by_objective}, tolerance=0)
