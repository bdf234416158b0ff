import numpy as np
import torch
from scipy.linalg import blas, lapack

from cases import Array, Case, uniform


def with_blas(v: Array, t: Array, c: Array) -> Array:
    unit = np.tril(v, -1)
    np.fill_diagonal(unit, 1)
    # The transposes are column-major, so BLAS works in place.
    projected = blas.dgemm(1.0, c.T, unit.T, trans_b=True)
    w = blas.dtrmm(1.0, t.T, projected, side=1, lower=True, overwrite_b=True)
    blas.dgemm(-1.0, w, unit.T, 1.0, c.T, overwrite_c=True)
    return c


def with_lapack(v: Array, t: Array, c: Array) -> Array:
    lapack.dgemqrt(v, t, c.T, side="R", trans="T", overwrite_c=True)
    return c


def with_torch(v: Array, t: Array, c: Array) -> torch.Tensor:
    unit = torch.from_numpy(v).tril(-1).fill_diagonal_(1)
    matrix = torch.from_numpy(c)
    return matrix.addmm_(unit, torch.from_numpy(t).triu() @ (unit.T @ matrix), alpha=-1)


def case() -> Case:
    v, t, _ = lapack.dgeqrt(32, uniform(1500, 32, dtype=np.float64))
    arguments = [np.ascontiguousarray(v), np.ascontiguousarray(t), uniform(1500, 700, dtype=np.float64)]
    return Case(arguments, {"BLAS": with_blas, "LAPACK": with_lapack, "PyTorch": with_torch}, tolerance=1e-10)
