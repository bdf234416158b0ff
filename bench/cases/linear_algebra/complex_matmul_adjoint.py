import numpy as np
import torch
from scipy.linalg import blas

from cases import Array, Case, uniform


def as_complex(pairs: Array) -> Array:
    return pairs.view(np.complex128)[..., 0]


def case() -> Case:
    k, m, n = 4096, 96, 96
    s = np.zeros((m, n, 2))

    def gemm(a: Array, b: Array) -> Array:
        # The transposes are in Fortran order, so nothing is copied.
        blas.zgemm(1, as_complex(b).T, as_complex(a).T, trans_b=2, c=as_complex(s).T, overwrite_c=True)
        return s

    def mm(a: Array, b: Array) -> Array:
        left, right, out = (torch.view_as_complex(torch.from_numpy(v)) for v in (a, b, s))
        torch.mm(left.mH, right, out=out)
        return s

    arguments = [uniform(k, m, 2, dtype=np.float64), uniform(k, n, 2, dtype=np.float64, seed=1)]
    return Case(arguments, {"SciPy": gemm, "PyTorch": mm}, tolerance=1e-10)
