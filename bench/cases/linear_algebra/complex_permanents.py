import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

LANES = 32


@parallel_jit
def glynn(a: Array) -> Array:
    batch, n = a.shape[:2]
    permanent = np.empty((batch, 2))
    terms = 1 << (n - 1)
    # All matrices walk the same Gray code, so a group of them fills the vector lanes.
    for group in numba.prange((batch + LANES - 1) // LANES):
        first = group * LANES
        count = min(LANES, batch - first)
        rows = np.empty((n, n, 2, count))
        column = np.zeros((n, 2, count))
        for i in range(n):
            for j in range(n):
                for c in range(2):
                    for b in range(count):
                        rows[i, j, c, b] = a[first + b, i, j, c]
                        column[j, c, b] += a[first + b, i, j, c]
        total = np.zeros((2, count))
        re, im = np.empty(count), np.empty(count)
        flat_rows, flat_column = rows.reshape(n, n * 2 * count), column.reshape(n * 2 * count)
        for t in range(terms):
            for b in range(count):
                re[b], im[b] = 1 - 2 * (t & 1), 0
            for j in range(n):
                for b in range(count):
                    p, q = column[j, 0, b], column[j, 1, b]
                    re[b], im[b] = re[b] * p - im[b] * q, re[b] * q + im[b] * p
            for b in range(count):
                total[0, b] += re[b]
                total[1, b] += im[b]
            row = 0
            while ((t + 1) >> row) & 1 == 0:
                row += 1
            change = 4.0 * (((t + 1) >> (row + 1)) & 1) - 2
            flipped = flat_rows[row]
            for e in range(len(flipped)):
                flat_column[e] += change * flipped[e]
        for b in range(count):
            permanent[first + b, 0], permanent[first + b, 1] = total[0, b] / terms, total[1, b] / terms
    return permanent


def case() -> Case:
    return Case([uniform(256, 12, 12, 2, dtype=np.float64, low=-0.3, high=0.3)], {"numba": glynn}, tolerance=1e-9)
