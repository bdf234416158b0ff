from typing import cast

import numba
import numpy as np
from numba import prange

from cases import Array, Case, Function, jit, uniform

BLOCKS = 8


def nan_safe_jit(function: Function) -> Function:
    """Full fastmath would fold the NaN tests away."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(Function, numba.njit(function, fastmath=flags, error_model="numpy", cache=True, parallel=True))


@jit
def column_total(parts: Array, d: int) -> float:
    """Kept out of the parallel function, where each small sum would start threads."""
    return float(parts[:, d].sum())


@nan_safe_jit
def loops(x: Array, z: Array, mean: Array, deviation: Array) -> tuple[Array, Array, Array]:
    rows, columns = x.shape
    counts, sums = np.empty((BLOCKS, columns)), np.empty((BLOCKS, columns))
    for b in prange(BLOCKS):
        count, total = np.zeros(columns), np.zeros(columns)
        for n in range(b * rows // BLOCKS, (b + 1) * rows // BLOCKS):
            for d in range(columns):
                v = x[n, d]
                count[d] += 1.0 if v == v else 0.0
                total[d] += v if v == v else 0.0
        counts[b], sums[b] = count, total
    for d in range(columns):
        mean[d] = column_total(sums, d) / column_total(counts, d)
    for b in prange(BLOCKS):
        squares = np.zeros(columns)
        for n in range(b * rows // BLOCKS, (b + 1) * rows // BLOCKS):
            for d in range(columns):
                v = x[n, d] - mean[d]
                squares[d] += v * v if v == v else 0.0
        sums[b] = squares
    for d in range(columns):
        deviation[d] = np.sqrt(column_total(sums, d) / column_total(counts, d))
    for n in prange(rows):
        for d in range(columns):
            v = (x[n, d] - mean[d]) / deviation[d]
            z[n, d] = v if v == v else 0.0
    return z, mean, deviation


def case() -> Case:
    x = uniform(30000, 54, dtype=np.float64) * uniform(54, low=1, high=20) + uniform(54, low=-50, high=50, seed=1)
    x[uniform(30000, 54, low=0, high=1, seed=2) < 0.07] = np.nan
    z, mean, deviation = np.empty_like(x), np.empty(54), np.empty(54)
    return Case([x], {"Numba": lambda x: loops(x, z, mean, deviation)}, tolerance=1e-10)
