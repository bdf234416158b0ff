import numpy as np
import torch
from scipy.linalg import blas

from cases import Array, Case, uniform


def scipy_blas(lower: Array, b: Array) -> Array:
    blas.dtrsm(1.0, lower.T, b.T, side=1, lower=False, overwrite_b=True)
    return b


def pytorch(lower: Array, b: Array) -> Array:
    x = torch.from_numpy(b)
    torch.linalg.solve_triangular(torch.from_numpy(lower), x, upper=False, out=x)
    return b


def case() -> Case:
    n = 600
    lower = np.tril(uniform(n, n, dtype=np.float64)) / np.sqrt(n) + 2 * np.eye(n)
    peers = {"SciPy": scipy_blas, "PyTorch": pytorch}
    return Case([lower, uniform(n, 400, dtype=np.float64)], peers, tolerance=1e-10, restores=True)
