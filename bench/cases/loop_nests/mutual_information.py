import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def entropy(counts: Array, samples: int) -> float:
    total = 0.0
    for count in counts:
        if count > 0:
            total -= count / samples * np.log(count / samples)
    return total


@jit
def pair(a: Array, b: Array, bins: int) -> float:
    table = np.zeros((bins, bins), np.int32)
    for n in range(a.size):
        table[a[n], b[n]] += 1
    return entropy(table.sum(1), a.size) + entropy(table.sum(0), a.size) - entropy(table.ravel(), a.size)


@parallel_jit
def loops(x: Array, bins: int, information: Array) -> Array:
    for turn in prange(len(x)):
        half = np.int64(turn) // 2
        i = half if turn % 2 == 0 else len(x) - 1 - half  # long and short rows alternate, to balance the threads
        for j in range(i + 1):
            information[i, j] = information[j, i] = pair(x[i], x[j], bins)
    return information


def case() -> Case:
    variables, samples, bins = 64, 4000, 12
    mixed = uniform(variables, samples, low=0) + uniform(1, samples, low=0)
    x = np.minimum(mixed * (bins / 2), bins - 1).astype(np.uint8)
    information = np.empty((variables, variables))
    return Case([x, bins], {"Numba": lambda x, bins: loops(x, bins, information)}, tolerance=1e-10)
