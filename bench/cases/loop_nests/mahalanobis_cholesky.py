import numpy as np
from numba import prange
from scipy.linalg import solve_triangular

from cases import Array, Case, parallel_jit, uniform

CHUNK = 250


def lapack(x: Array, mean: Array, lower: Array, centred: Array, distance: Array) -> Array:
    np.subtract(x, mean, out=centred)
    z = solve_triangular(lower, centred.T, lower=True, overwrite_b=True, check_finite=False)
    np.einsum("in,in->n", z, z, out=distance)
    return distance


@parallel_jit
def loops(x: Array, mean: Array, lower: Array, distance: Array) -> Array:
    samples, features = x.shape
    for chunk in prange((samples + CHUNK - 1) // CHUNK):
        z = np.empty(features)
        for n in range(chunk * CHUNK, min(samples, (chunk + 1) * CHUNK)):
            total = 0.0
            for i in range(features):
                rest = x[n, i] - mean[i]
                for j in range(i):
                    rest -= lower[i, j] * z[j]
                z[i] = rest / lower[i, i]
                total += z[i] * z[i]
            distance[n] = total
    return distance


def case() -> Case:
    x = uniform(20000, 30, dtype=np.float64) @ (np.eye(30) + 0.1 * uniform(30, 30, dtype=np.float64))
    factor = np.ascontiguousarray(np.linalg.cholesky(np.cov(x, rowvar=False)))
    centred, distance = np.empty_like(x), np.empty(len(x))
    peers = {
        "SciPy": lambda x, mean, lower: lapack(x, mean, lower, centred, distance),
        "Numba": lambda x, mean, lower: loops(x, mean, lower, distance),
    }
    return Case([x, x.mean(axis=0), factor], peers, tolerance=1e-10)
