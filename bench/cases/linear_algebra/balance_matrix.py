import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform

MOST_SWEEPS = 20


def with_lapack(a: Array) -> tuple[Array, Array]:
    # Balancing the transpose needs no copy, and gives the reciprocal factors.
    balanced, _, _, scale, _ = lapack.dgebal(a.T, scale=1, permute=0, overwrite_a=1)
    return balanced.T, 1 / scale


@jit
def sweeps(a: Array) -> tuple[Array, Array]:
    n = a.shape[0]
    scale = np.ones(n)
    for _ in range(MOST_SWEEPS):
        changed = False
        for i in range(n):
            c = r = 0.0
            for j in range(n):
                c += a[j, i] * a[j, i]
            for j in range(n):
                r += a[i, j] * a[i, j]
            if c == 0 or r == 0:
                continue
            c, r = np.sqrt(c), np.sqrt(r)
            f = 2.0 ** np.rint(np.log2(r / c) / 2)
            if c * f + r / f < 0.95 * (c + r):
                changed = True
                scale[i] *= f
                for j in range(n):
                    a[i, j] /= f
                for j in range(n):
                    a[j, i] *= f
        if not changed:
            break
    return a, scale


def case() -> Case:
    n = 700
    # State variables in units that span six orders of magnitude.
    units = 10 ** uniform(n, dtype=np.float64, low=-3, high=3)
    a = uniform(n, n, dtype=np.float64) * units[:, None] / units
    return Case([a], {"scipy": with_lapack, "numba": sweeps}, tolerance=1e-12, restores=True)
