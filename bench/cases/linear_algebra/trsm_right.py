import numpy as np
import torch
from scipy.linalg import blas

from cases import Array, Case, uniform


def case() -> Case:
    m, n = 1500, 384
    upper = (np.triu(uniform(n, n)) / np.sqrt(n) + 2 * np.eye(n)).astype(np.float32)
    x = np.empty((m, n), np.float32)

    def scipy_blas(u: Array, b: Array) -> Array:
        np.copyto(x, b)
        blas.strsm(1.0, u.T, x.T, side=0, lower=True, overwrite_b=True)
        return x

    def pytorch(u: Array, b: Array) -> Array:
        torch.linalg.solve_triangular(
            torch.from_numpy(u), torch.from_numpy(b), upper=True, left=False, out=torch.from_numpy(x)
        )
        return x

    return Case([upper, uniform(m, n)], {"SciPy": scipy_blas, "PyTorch": pytorch})
