import numpy as np
import torch
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def mirror(x: Array) -> Array:
    for i in range(x.shape[0]):
        for j in range(i):
            x[j, i] = x[i, j]
    return x


def case() -> Case:
    n = 500
    samples = uniform(n, 2 * n, dtype=np.float64)
    factor = np.ascontiguousarray(np.linalg.cholesky(samples @ samples.T / n))
    x = np.empty((n, n))

    def potri(lower: Array) -> Array:
        np.copyto(x, lower)
        lapack.dpotri(x.T, lower=False, overwrite_c=True)
        return mirror(x)

    def inverse(lower: Array) -> Array:
        torch.cholesky_inverse(torch.from_numpy(lower).T, upper=True, out=torch.from_numpy(x).T)
        return x

    return Case([factor], {"SciPy": potri, "PyTorch": inverse}, tolerance=1e-10)
