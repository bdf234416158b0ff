import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(bases: Array, table: Array) -> Array:
    """Each finished cell is offered to the rest of its row, so that the inner loop runs along rows."""
    n = len(bases)
    table[:] = 0
    for i in range(n - 2, -1, -1):
        for j in range(i + 2, n):
            table[i, j] = table[i + 1, j - 1] + (bases[i] + bases[j] == 3)
        for k in range(i, n - 1):
            left, rest, right = table[i, k], table[i, k + 1 :], table[k + 1, k + 1 :]
            for j in range(len(rest)):
                rest[j] = max(rest[j], np.int32(left + right[j]))
    return table


def case() -> Case:
    n = 700
    table = np.empty((n, n), np.int32)
    return Case([uniform(n, dtype=np.int8, low=0, high=4)], {"Numba": lambda bases: loops(bases, table)}, tolerance=0)
