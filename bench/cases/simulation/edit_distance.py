import numpy as np

from cases import Array, Case, jit, uniform


@jit
def rows(a: Array, b: Array) -> np.int32:
    row = np.arange(len(b) + 1).astype(np.int32)
    for i in range(len(a)):
        diagonal, left = i, i + 1
        for j in range(len(b)):
            above = row[j + 1]
            left = min(diagonal + (a[i] != b[j]), above + 1, left + 1)
            row[j + 1], diagonal = left, above
    return np.int32(row[len(b)])


@jit
def diagonals(a: Array, b: Array) -> np.int32:
    m, n = len(a), len(b)
    backwards = b[::-1].copy()
    older, old, new = np.zeros(m + 1, np.int32), np.ones(m + 1, np.int32), np.zeros(m + 1, np.int32)
    for d in range(2, m + n + 1):
        low, high = max(1, d - n), min(m, d - 1)
        x, y = a[low - 1 :], backwards[n - d + low :]
        corner, side, target = older[low - 1 :], old[low - 1 :], new[low:]
        for k in range(high - low + 1):
            target[k] = min(np.int32(corner[k] + (x[k] != y[k])), np.int32(min(side[k], side[k + 1]) + 1))
        new[0] = d
        if d <= m:
            new[d] = d
        older, old, new = old, new, older
    return np.int32(old[m])


def case() -> Case:
    a, b = (uniform(n, dtype=np.uint8, low=0, high=4) for n in (2500, 3000))
    peers = {
        "Numba, rows": lambda a, b: np.int32(rows(a, b)),
        "Numba, diagonals": lambda a, b: np.int32(diagonals(a, b)),
    }
    return Case([a, b], peers, 0)
