import numba
import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform


def with_scipy(t: Array) -> Array:
    # SciPy has no trevc of its own, but on a triangle geev has little else to do.
    vectors: Array = lapack.sgeev(t, compute_vl=False, lwork=130 * len(t))[3]
    return vectors.T


@parallel_jit
def with_numba(t: Array) -> Array:
    n = len(t)
    vectors = np.zeros_like(t)
    for half in numba.prange(2):
        for e in range(half, n, 2):  # interleaved, as later vectors cost more
            x = vectors[e]
            x[e] = 1
            squares = np.float32(1)
            for i in range(e - 1, -1, -1):
                row, known = t[i, i + 1 : e + 1], x[i + 1 : e + 1]
                total = np.float32(0)
                for k in range(len(row)):
                    total += row[k] * known[k]
                x[i] = total / (t[e, e] - t[i, i])
                squares += x[i] * x[i]
            scale = np.float32(1) / np.sqrt(squares)
            for i in range(e + 1):
                x[i] *= scale
    return vectors


def case() -> Case:
    n = 500
    eigenvalues = np.random.default_rng(0).permutation(n).astype(np.float32) - 200  # well separated
    return Case([np.triu(uniform(n, n), 1) + np.diag(eigenvalues)], {"scipy": with_scipy, "numba": with_numba})
