import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(source: Array, ex: Array, ey: Array, hz: Array) -> tuple[Array, Array, Array]:
    rows, columns = hz.shape
    for t in range(len(source)):
        for j in range(columns):
            ey[0, j] = source[t]
        for i in prange(rows):
            if i > 0:
                for j in range(columns):
                    ey[i, j] -= 0.5 * (hz[i, j] - hz[np.int64(i) - 1, j])
            for j in range(columns - 1):
                ex[i, j + 1] -= 0.5 * (hz[i, j + 1] - hz[i, j])
        for i in prange(rows - 1):
            for j in range(columns - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])
    return ex, ey, hz


def case() -> Case:
    fields = [uniform(400, 480, seed=seed, dtype=np.float64) for seed in range(3)]
    return Case([np.sin(np.arange(50) * 2 * np.pi / 25), *fields], {"Numba": loops}, tolerance=1e-9)
