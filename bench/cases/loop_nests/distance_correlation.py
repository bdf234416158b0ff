import numpy as np
from numba import prange
from scipy.spatial.distance import cdist

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def distances(x: Array, out: Array) -> Array:
    n = len(x)
    mean = np.empty(n)
    for i in prange(n):
        total = 0.0
        for j in range(n):
            square = 0.0
            for d in range(x.shape[1]):
                square += (x[i, d] - x[j, d]) ** 2
            out[i, j] = np.sqrt(square)
            total += out[i, j]
        mean[i] = total / n
    return mean


@parallel_jit
def correlate(a: Array, mean_a: Array, b: Array, mean_b: Array) -> float:
    grand_a, grand_b = mean_a.mean(), mean_b.mean()
    ab = aa = bb = 0.0
    for i in prange(len(a)):
        for j in range(len(a)):
            u = a[i, j] - mean_a[i] - mean_a[j] + grand_a
            v = b[i, j] - mean_b[i] - mean_b[j] + grand_b
            ab += u * v
            aa += u * u
            bb += v * v
    return float(np.sqrt(ab / np.sqrt(aa * bb)))


def case() -> Case:
    n = 800
    x = uniform(n, 8, dtype=np.float64)
    y = x[:, :3] ** 2 + 0.2 * uniform(n, 3, dtype=np.float64)
    a, b = np.empty((n, n)), np.empty((n, n))

    def scipy_cdist(x: Array, y: Array) -> float:
        for sample, out in ((x, a), (y, b)):
            cdist(sample, sample, out=out)
            mean = out.mean(1)
            out -= mean
            out -= (mean - mean.mean())[:, None]
        return float(np.sqrt(np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b))))

    peers = {"SciPy": scipy_cdist, "Numba": lambda x, y: correlate(a, distances(x, a), b, distances(y, b))}
    return Case([x, y], peers, tolerance=1e-9)
