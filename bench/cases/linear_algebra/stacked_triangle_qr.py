import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform

BLOCK = 16


def with_scipy(r: Array, b: Array) -> tuple[Array, Array, Array]:
    triangle, reflectors, t, _ = lapack.dtpqrt(0, BLOCK, r.T, b.T, overwrite_a=True, overwrite_b=True)
    columns = np.arange(len(r))
    return triangle.T, reflectors.T, t[columns % BLOCK, columns]  # tau lies on the diagonals of the block factors


def case() -> Case:
    n, m = 192, 800
    r = np.tril(uniform(n, n, dtype=np.float64)) + 8 * np.eye(n)
    return Case([r, uniform(n, m, dtype=np.float64)], {"scipy": with_scipy}, tolerance=1e-10, restores=True)
