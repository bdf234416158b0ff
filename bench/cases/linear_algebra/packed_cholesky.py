import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


def pptrf(n: int, ap: Array) -> Array:
    lapack.dpptrf(n, ap, lower=0, overwrite_ap=1)
    return ap


@jit
def loops(n: int, ap: Array) -> Array:
    for j in range(n):
        column = ap[j * (j + 1) // 2 :]
        for i in range(j + 1):
            earlier = ap[i * (i + 1) // 2 :]
            dot = 0.0
            for k in range(i):
                dot += earlier[k] * column[k]
            column[i] = (column[i] - dot) / earlier[i] if i < j else np.sqrt(column[i] - dot)
    return ap


def case() -> Case:
    n = 400
    g = uniform(n, n, dtype=np.float64)
    ap = (g @ g.T / n + np.eye(n))[np.tril_indices(n)]
    return Case([n, ap], {"SciPy": pptrf, "Numba": loops}, tolerance=1e-10, restores=True)
