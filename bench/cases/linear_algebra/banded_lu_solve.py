import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n, below, above = 4000, 24, 24
    width = below + above + 1
    work = np.zeros((n, below + width))
    x = np.empty(n)

    def scipy_lapack(band: Array, b: Array, kl: int) -> Array:
        work[:, kl:] = band
        np.copyto(x, b)
        lapack.dgbsv(kl, above, work.T, x, overwrite_ab=True, overwrite_b=True)
        return x

    arguments: list[Array | float] = [uniform(n, width, dtype=np.float64), uniform(n, dtype=np.float64), below]
    return Case(arguments, {"SciPy": scipy_lapack}, tolerance=1e-7)
