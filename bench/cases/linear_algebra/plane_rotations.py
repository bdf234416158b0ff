import numpy as np
from numba import prange
from scipy.linalg import blas

from cases import Array, Case, parallel_jit, uniform

STRIP = 128


@parallel_jit
def loops(a: Array, c: Array, s: Array) -> Array:
    for strip in prange((a.shape[1] + STRIP - 1) // STRIP):
        start = strip * STRIP
        for sweep in range(c.shape[0]):
            for i in range(c.shape[1]):
                cosine, sine = c[sweep, i], s[sweep, i]
                upper, lower = a[i, start : start + STRIP], a[i + 1, start : start + STRIP]
                for j in range(len(upper)):
                    above, below = upper[j], lower[j]
                    upper[j] = cosine * above + sine * below
                    lower[j] = cosine * below - sine * above
    return a


def with_blas(a: Array, c: Array, s: Array) -> Array:
    rows = list(a)
    for cosines, sines in zip(c.tolist(), s.tolist(), strict=True):
        for i, (cosine, sine) in enumerate(zip(cosines, sines, strict=True)):
            blas.drot(rows[i], rows[i + 1], cosine, sine, overwrite_x=True, overwrite_y=True)
    return a


def case() -> Case:
    angle = uniform(16, 749, dtype=np.float64, low=-np.pi, high=np.pi)
    arguments = [uniform(750, 750, dtype=np.float64), np.cos(angle), np.sin(angle)]
    return Case(arguments, {"SciPy": with_blas, "Numba": loops}, tolerance=1e-10)
