import numpy as np
from scipy.spatial.distance import cdist

from cases import Array, Case, jit, uniform


def with_blas(a: Array, rank: int) -> tuple[Array, Array]:
    u, v = np.empty((rank, a.shape[0])), np.empty((rank, a.shape[1]))
    unused = np.ones(a.shape[0])
    row = 0
    for k in range(rank):
        unused[row] = 0
        residual = a[row] - u[:k, row].copy() @ v[:k]
        column = np.argmax(np.abs(residual))
        v[k] = residual / residual[column]
        u[k] = a[:, column] - v[:k, column].copy() @ u[:k]
        row = int(np.argmax(np.abs(u[k]) * unused))
    return u, v


def case() -> Case:
    # The Laplace potential between two neighbouring boxes of points, as in a block of a hierarchical matrix.
    targets = uniform(2400, 3, dtype=np.float64, low=0, high=1)
    sources = uniform(1800, 3, dtype=np.float64, low=0, high=1) + np.array([1.2, 0, 0])
    # Late rows of V are quotients of small residuals, which magnifies rounding.
    return Case([1 / cdist(targets, sources), 72], {"numpy": with_blas, "numba": jit(with_blas)}, tolerance=1e-6)
