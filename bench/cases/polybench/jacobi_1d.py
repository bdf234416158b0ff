import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(steps: int, a: Array, b: Array) -> tuple[Array, Array]:
    for _ in range(steps):
        for i in range(len(a) - 2):
            b[i + 1] = 0.33333 * (a[i] + a[i + 1] + a[i + 2])
        for i in range(len(a) - 2):
            a[i + 1] = 0.33333 * (b[i] + b[i + 1] + b[i + 2])
    return a, b


def case() -> Case:
    a = uniform(4000, low=1, high=2, dtype=np.float64)
    return Case([1000, a, a.copy()], {"Numba": loops}, tolerance=1e-9)
