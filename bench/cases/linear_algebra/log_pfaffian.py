import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def interchange(a: Array, k: int) -> tuple[float, bool]:
    """Returns the pivot and whether rows were swapped, and leaves the multipliers in row k."""
    n, q = a.shape[0], k + 1
    p = q
    for j in range(q + 1, n):
        if abs(a[k, j]) > abs(a[k, p]):
            p = j
    pivot = a[k, p]
    if p != q:
        a[k, p] = a[k, q]
        for j in range(q + 1, p):
            a[q, j], a[j, p] = -a[j, p], -a[q, j]
        a[q, p] = -a[q, p]
        for j in range(p + 1, n):
            a[q, j], a[p, j] = a[p, j], a[q, j]
    for j in range(q + 1, n):
        a[k, j] /= pivot
    return pivot, p != q


@jit
def update_row(a: Array, k: int, i: int) -> None:
    row, tau, partner = a[i, i + 1 :], a[k, i + 1 :], a[k + 1, i + 1 :]
    first, second = a[k + 1, i], a[k, i]
    for j in range(row.size):
        row[j] += first * tau[j] - second * partner[j]


@jit
def serial(matrix: Array) -> tuple[float, float]:
    a, n = matrix.copy(), matrix.shape[0]
    sign, magnitude = 1.0, 0.0
    for k in range(0, n, 2):
        pivot, swapped = interchange(a, k)
        sign = -sign if swapped != (pivot < 0) else sign
        magnitude += np.log(abs(pivot))
        for i in range(k + 2, n):
            update_row(a, k, i)
    return sign, magnitude


@parallel_jit
def threaded(matrix: Array) -> tuple[float, float]:
    a, n = matrix.copy(), matrix.shape[0]
    sign, magnitude = 1.0, 0.0
    for k in range(0, n, 2):
        pivot, swapped = interchange(a, k)
        sign = -sign if swapped != (pivot < 0) else sign
        magnitude += np.log(abs(pivot))
        # Pairing a long row with a short one balances the threads.
        for step in numba.prange((n - k - 2) // 2):
            update_row(a, k, k + 2 + step)
            update_row(a, k, n - 1 - step)
    return sign, magnitude


def case() -> Case:
    square = uniform(480, 480, dtype=np.float64)
    return Case([square - square.T], {"numba": serial, "numba threads": threaded}, tolerance=1e-9)
