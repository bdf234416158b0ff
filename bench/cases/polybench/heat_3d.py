import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@parallel_jit
def sweep(a: Array, b: Array) -> None:
    n = len(a)
    for i in prange(n - 2):
        front, plane, back, target = a[i], a[i + 1], a[i + 2], b[i + 1]
        for j in range(n - 2):
            for k in range(n - 2):
                across = front[j + 1, k + 1] + back[j + 1, k + 1]
                within = plane[j, k + 1] + plane[j + 2, k + 1] + plane[j + 1, k] + plane[j + 1, k + 2]
                target[j + 1, k + 1] = 0.25 * plane[j + 1, k + 1] + 0.125 * (across + within)


@jit
def loops(steps: int, a: Array, b: Array) -> tuple[Array, Array]:
    for _ in range(steps):
        sweep(a, b)
        sweep(b, a)
    return a, b


def case() -> Case:
    a = uniform(90, 90, 90, low=1, high=2, dtype=np.float64)
    return Case([10, a, a.copy()], {"Numba": loops}, tolerance=1e-9)
