import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

BANDS = 4


@parallel_jit
def partial_sums(x: Array, label: Array, sums: Array) -> None:
    n = len(x)
    for band in prange(BANDS):
        sums[band] = 0
        for i in range(band * n // BANDS, (band + 1) * n // BANDS):
            row = sums[band, label[i]]
            for d in range(x.shape[1]):
                row[d] += x[i, d]


@parallel_jit
def partial_squares(x: Array, label: Array, mean: Array, squares: Array) -> None:
    n = len(x)
    for band in prange(BANDS):
        row = squares[band]
        row[:] = 0
        for i in range(band * n // BANDS, (band + 1) * n // BANDS):
            centre = mean[label[i]]
            for d in range(x.shape[1]):
                residual = x[i, d] - centre[d]
                row[d] += residual * residual


def case() -> Case:
    n, features, classes = 10000, 784, 10
    label = uniform(n, dtype=np.int32, low=0, high=classes)
    x = uniform(n, features) + 0.2 * uniform(classes, features)[label]
    sums, squares = np.empty((BANDS, classes, features), np.float32), np.empty((BANDS, features), np.float32)

    def loops(x: Array, label: Array, groups: int) -> Array:
        count = np.bincount(label, minlength=groups).astype(np.float32)
        partial_sums(x, label, sums)
        mean = sums.sum(0) / count[:, None]
        partial_squares(x, label, mean, squares)
        between = count @ (mean - count @ mean / n) ** 2
        f: Array = (between / (groups - 1)) / (squares.sum(0) / (n - groups))
        return f

    return Case([x, label, classes], {"Numba": loops})
