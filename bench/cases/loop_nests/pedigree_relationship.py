import numpy as np

from cases import Array, Case, jit, uniform

BLOCK = 32


@jit
def tabular(sire: Array, dam: Array) -> Array:
    n = len(sire)
    a = np.empty((n, n))
    unknown = np.zeros(n)
    for first in range(0, n, BLOCK):
        last = min(first + BLOCK, n)
        for i in range(first, last):
            s, d = sire[i], dam[i]
            row = a[i]
            father = a[s] if s >= 0 else unknown
            mother = a[d] if d >= 0 else unknown
            for j in range(first):
                row[j] = 0.5 * (father[j] + mother[j])
            # Columns of this block are not mirrored yet, so they are read from the lower triangle.
            for j in range(first, i):
                from_sire = a[max(s, j), min(s, j)] if s >= 0 else 0.0
                from_dam = a[max(d, j), min(d, j)] if d >= 0 else 0.0
                row[j] = 0.5 * (from_sire + from_dam)
            row[i] = 1 + (0.5 * a[max(s, d), min(s, d)] if s >= 0 and d >= 0 else 0.0)
        # Mirroring a block of rows at once writes whole cache lines.
        for j in range(last):
            for i in range(max(first, j + 1), last):
                a[j, i] = a[i, j]
    return a


def case() -> Case:
    generations, herd, bulls = 10, 150, 12
    n = generations * herd
    previous = (np.arange(n) // herd - 1) * herd
    sire = previous + uniform(n, dtype=np.int64, low=0, high=bulls)
    dam = previous + uniform(n, dtype=np.int64, low=bulls, high=herd, seed=1)
    # Founders have no known parents, and some later records are missing.
    sire[(previous < 0) | (uniform(n, seed=2) > 0.9)] = -1
    dam[(previous < 0) | (uniform(n, seed=3) > 0.8)] = -1
    return Case([sire.astype(np.int32), dam.astype(np.int32)], {"numba": tabular}, tolerance=1e-12)
