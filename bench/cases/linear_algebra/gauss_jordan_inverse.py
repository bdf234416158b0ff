import numpy as np
import torch
from scipy.linalg import lapack

from cases import Array, Case, uniform


def with_scipy(a: Array) -> Array:
    lu, pivots, _ = lapack.sgetrf(a.T)
    inverse: Array = lapack.sgetri(lu, pivots, lwork=64 * len(a), overwrite_lu=True)[0]
    return inverse.T


def with_torch(a: Array) -> Array:
    inverse: Array = torch.linalg.inv(torch.from_numpy(a)).numpy()
    return inverse


def case() -> Case:
    n = 300
    # Well conditioned, but shuffled so that nearly every step must pivot.
    a = np.random.default_rng(0).permutation(uniform(n, n) + 20 * np.eye(n, dtype=np.float32))
    return Case([a], {"scipy": with_scipy, "torch": with_torch})
