import numpy as np
import torch
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n = 500
    work = np.empty((n, n), order="F")

    def scipy_lapack(a: Array) -> tuple[Array, Array]:
        np.copyto(work, a)
        factors, pivots, _ = lapack.dgetrf(work, overwrite_a=True)
        return factors, pivots

    def pytorch(a: Array) -> tuple[torch.Tensor, torch.Tensor]:
        factors, pivots, _ = torch.linalg.lu_factor_ex(torch.from_numpy(a))
        return factors, pivots.sub_(1)

    return Case([uniform(n, n, dtype=np.float64)], {"SciPy": scipy_lapack, "PyTorch": pytorch}, tolerance=1e-9)
