import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, jit, uniform


@jit
def loops(band: Array, factor: Array) -> Array:
    n, width = band.shape
    for j in range(n):
        for d in range(width):
            factor[j, d] = band[j, d]
    for j in range(n):
        reach = min(width, n - j)
        factor[j, 0] = np.sqrt(factor[j, 0])
        inverse = 1 / factor[j, 0]
        for d in range(1, reach):
            factor[j, d] *= inverse
        for c in range(1, reach):
            source, target, multiplier = factor[j, c:], factor[j + c], factor[j, c]
            for d in range(reach - c):
                target[d] -= source[d] * multiplier
    return factor


def case() -> Case:
    n, width = 6400, 81
    band = uniform(n, width, dtype=np.float64)
    band[:, 0] += 2 * width
    factor = np.empty_like(band)

    def scipy_lapack(band: Array) -> Array:
        np.copyto(factor, band)
        lapack.dpbtrf(factor.T, lower=1, overwrite_ab=True)
        return factor

    return Case([band], {"SciPy": scipy_lapack, "Numba": lambda band: loops(band, factor)}, tolerance=1e-10)
