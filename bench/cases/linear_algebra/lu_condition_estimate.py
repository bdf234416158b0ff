import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def with_scipy(lu: Array, norm: float) -> float:
    return float(lapack.dgecon(lu.T, norm, norm="1")[0])


def case() -> Case:
    a = uniform(1000, 1000, dtype=np.float64)
    lu = np.ascontiguousarray(lapack.dgetrf(a)[0].T)
    return Case([lu, float(np.linalg.norm(a, 1))], {"scipy": with_scipy}, tolerance=1e-8)
