import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def one_pass(a: Array, x: Array, b: Array) -> tuple[Array, Array]:
    count, n = x.shape
    residual = np.empty((count, n), np.float32)
    ratio = np.empty((count, n), np.float32)
    for i in numba.prange(n):
        for r in range(count):
            product = np.float64(0)
            bound = abs(b[r, i])
            for j in range(n):
                product += np.float64(a[i, j]) * np.float64(x[r, j])
                bound += abs(a[i, j]) * abs(x[r, j])
            residual[r, i] = b[r, i] - product
            ratio[r, i] = abs(residual[r, i]) / bound
    error = np.zeros(count, np.float32)
    for r in range(count):
        for k in range(n):
            error[r] = max(error[r], ratio[r, k])
    return residual, error


def products(a: Array, x: Array, b: Array) -> tuple[Array, Array]:
    residual = (b - x.astype(np.float64) @ a.astype(np.float64).T).astype(np.float32)
    return residual, (np.abs(residual) / (np.abs(b) + np.abs(x) @ np.abs(a).T)).max(axis=1)


def case() -> Case:
    a, x = uniform(2200, 2200), uniform(3, 2200)
    b = x @ a.T + uniform(3, 2200, low=-1e-3, high=1e-3, seed=1)
    return Case([a, x, b], {"numba": one_pass, "numpy": products})
