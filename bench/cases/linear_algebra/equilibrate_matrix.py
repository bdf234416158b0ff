import numpy as np
from numba import prange
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform

BANDS = 8


@parallel_jit
def loops(a: Array, scaled: Array, r: Array, c: Array) -> tuple[Array, Array, Array]:
    m, n = a.shape
    peaks = np.zeros((BANDS, n))
    for band in prange(BANDS):
        for i in range(band * m // BANDS, (band + 1) * m // BANDS):
            peak = 0.0
            for j in range(n):
                peak = max(peak, abs(a[i, j]))
            scale = 1 / peak
            r[i] = scale
            for j in range(n):
                peaks[band, j] = max(peaks[band, j], abs(a[i, j]) * scale)
    for j in range(n):
        c[j] = 1 / peaks[:, j].max()
    for i in prange(m):
        for j in range(n):
            scaled[i, j] = r[i] * a[i, j] * c[j]
    return scaled, r, c


def case() -> Case:
    m, n = 1500, 1200
    a = uniform(m, n, dtype=np.float64) * 10 ** uniform(m, 1, dtype=np.float64) * 10 ** uniform(n, dtype=np.float64)
    scaled, r, c = np.empty((m, n)), np.empty(m), np.empty(n)

    def scipy_lapack(a: Array) -> tuple[Array, Array, Array]:
        rows, columns, *_ = lapack.dgeequ(a)
        np.multiply(rows[:, None], a, out=scaled)
        return np.multiply(scaled, columns, out=scaled), rows, columns

    return Case([a], {"SciPy": scipy_lapack, "Numba": lambda a: loops(a, scaled, r, c)}, tolerance=1e-12)
