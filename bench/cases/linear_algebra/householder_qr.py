import numpy as np
import torch
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    m, n = 800, 200
    work = np.empty((m, n), order="F")

    def scipy_lapack(a: Array) -> tuple[Array, Array]:
        np.copyto(work, a)
        factors, blocks, _ = lapack.dgeqrt(32, work, overwrite_a=True)
        columns = np.arange(n)
        return factors, blocks[columns % 32, columns]

    peers = {"SciPy": scipy_lapack, "PyTorch": lambda a: tuple(torch.geqrf(torch.from_numpy(a)))}
    return Case([uniform(m, n, dtype=np.float64)], peers, tolerance=1e-10)
