import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def median5(a: float, b: float, c: float, d: float, e: float) -> float:
    p, q = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(p, q), min(max(p, q), e))


@jit
def cleaned(a: float, b: float, c: float, d: float, e: float, sigmas: float) -> float:
    m = median5(a, b, c, d, e)
    spread = 1.4826 * median5(abs(a - m), abs(b - m), abs(c - m), abs(d - m), abs(e - m))
    return m if abs(c - m) > sigmas * spread else c


@parallel_jit
def loops(x: Array, sigmas: float, y: Array) -> Array:
    last = x.shape[1] - 1
    for c in prange(x.shape[0]):
        row, out = x[c], y[c]
        for t in range(last - 3):
            out[t + 2] = cleaned(row[t], row[t + 1], row[t + 2], row[t + 3], row[t + 4], sigmas)
        for t in (0, 1, last - 1, last):
            out[t] = cleaned(
                row[max(t - 2, 0)], row[max(t - 1, 0)], row[t], row[min(t + 1, last)], row[min(t + 2, last)], sigmas
            )
    return y


def case() -> Case:
    shape = (16, 100_000)
    readings = np.sin(np.arange(shape[1]) / 50) + 0.05 * uniform(*shape, dtype=np.float64)
    readings += 5 * (uniform(*shape, seed=1) > 0.98)
    y = np.empty_like(readings)
    return Case([readings, 3.0], {"Numba": lambda x, sigmas: loops(x, sigmas, y)}, tolerance=1e-12)
