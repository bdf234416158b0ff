import numpy as np
from numba import prange
from scipy import stats

from cases import Array, Case, parallel_jit, uniform

BLOCKS = 8


@parallel_jit
def loops(x: Array) -> tuple[Array, Array, Array, Array]:
    n, m = x.shape
    sums = np.empty((BLOCKS, m))
    for b in prange(BLOCKS):
        total = np.zeros(m)
        for row in x[b * n // BLOCKS : (b + 1) * n // BLOCKS]:
            for j in range(m):
                total[j] += row[j]
        sums[b] = total
    mean = sums.sum(axis=0) / n
    powers = np.empty((BLOCKS, 3, m))
    for b in prange(BLOCKS):
        s2, s3, s4 = np.zeros(m), np.zeros(m), np.zeros(m)
        for row in x[b * n // BLOCKS : (b + 1) * n // BLOCKS]:
            for j in range(m):
                d = row[j] - mean[j]
                s2[j] += d * d
                s3[j] += d * d * d
                s4[j] += d * d * d * d
        powers[b, 0], powers[b, 1], powers[b, 2] = s2, s3, s4
    moments = powers.sum(axis=0) / n
    m2, m3, m4 = moments[0], moments[1], moments[2]
    return mean, m2 * n / (n - 1), m3 / (m2 * np.sqrt(m2)), m4 / (m2 * m2) - 3


def describe(x: Array) -> tuple[Array, Array, Array, Array]:
    return x.mean(axis=0), x.var(axis=0, ddof=1), stats.skew(x), stats.kurtosis(x)


def case() -> Case:
    x = np.exp(uniform(50000, 54, dtype=np.float64))
    return Case([x], {"Numba": loops, "SciPy": describe}, tolerance=1e-9)
