import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def mean_and_error(x: Array, g: int) -> tuple[float, float]:
    count = x.shape[1]
    total = 0.0
    for s in range(count):
        total += x[g, s]
    mean = total / count
    squares = 0.0
    for s in range(count):
        squares += (x[g, s] - mean) ** 2
    return mean, squares / (count * (count - 1))


@parallel_jit
def loops(treated: Array, control: Array, t: Array, freedom: Array) -> tuple[Array, Array]:
    for g in prange(treated.shape[0]):
        mean_a, error_a = mean_and_error(treated, g)
        mean_b, error_b = mean_and_error(control, g)
        error = error_a + error_b
        t[g] = (mean_a - mean_b) / np.sqrt(error)
        freedom[g] = error**2 / (error_a**2 / (treated.shape[1] - 1) + error_b**2 / (control.shape[1] - 1))
    return t, freedom


def case() -> Case:
    genes = 22283
    t, freedom = np.empty(genes), np.empty(genes)
    treated = uniform(genes, 58, dtype=np.float64, low=4, high=12)
    control = uniform(genes, 49, dtype=np.float64, low=5, high=11)
    return Case([treated, control], {"Numba": lambda a, b: loops(a, b, t, freedom)}, tolerance=1e-10)
