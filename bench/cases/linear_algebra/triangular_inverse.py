import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n = 600
    lower = (np.tril(uniform(n, n)) / np.sqrt(n) + 2 * np.eye(n)).astype(np.float32)
    x = np.empty((n, n), np.float32)

    def scipy_lapack(a: Array) -> Array:
        np.copyto(x, a)
        lapack.strtri(x.T, lower=False, overwrite_c=True)
        return x

    return Case([lower], {"SciPy": scipy_lapack})
