import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n = 500
    x = uniform(n, 2 * n, dtype=np.float64)
    work = np.zeros((n, n))
    upper = np.triu(np.ones((n, n), bool))

    def scipy_lapack(a: Array) -> tuple[Array, Array]:
        np.copyto(work, a, where=upper)
        factor, order, _, _ = lapack.dpstrf(work.T, lower=True, overwrite_a=True)
        return factor.T, order - 1

    return Case([x @ x.T / n], {"SciPy": scipy_lapack}, tolerance=1e-9)
