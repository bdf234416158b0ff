import torch
from scipy.linalg import blas

from cases import Array, Case, uniform


def scipy_blas(alpha: float, a: Array, x: Array, beta: float, y: Array) -> Array:
    blas.sgemv(alpha, a.T, x, beta, y, overwrite_y=True)
    return y


def pytorch(alpha: float, a: Array, x: Array, beta: float, y: Array) -> Array:
    torch.from_numpy(y).addmv_(torch.from_numpy(a).T, torch.from_numpy(x), beta=beta, alpha=alpha)
    return y


def case() -> Case:
    return Case(
        [1.5, uniform(3000, 2000), uniform(3000), 0.5, uniform(2000)], {"SciPy": scipy_blas, "PyTorch": pytorch}
    )
