import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@parallel_jit
def sweep(a: Array, b: Array) -> None:
    n = len(a)
    for i in prange(n - 2):
        above, row, below, target = a[i], a[i + 1], a[i + 2], b[i + 1]
        for j in range(n - 2):
            target[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + above[j + 1] + below[j + 1])


@jit
def loops(steps: int, a: Array, b: Array) -> tuple[Array, Array]:
    for _ in range(steps):
        sweep(a, b)
        sweep(b, a)
    return a, b


def case() -> Case:
    a = uniform(650, 650, low=1, high=2, dtype=np.float64)
    return Case([25, a, a.copy()], {"Numba": loops}, tolerance=1e-9)
