"""A survey of 1500 people, with 11 numeric and 18 categorical answers."""

import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def from_columns(scaled: Array, category: Array) -> Array:
    fields, n = scaled.shape
    d = np.empty((n, n), np.float32)
    for i in numba.prange(n):
        row = d[i]
        row[:] = 0
        # Bytes hold the counts of up to 255 fields, in the widest vectors.
        compared, unlike = np.zeros(n, np.uint8), np.zeros(n, np.uint8)
        for p in range(fields):
            value = scaled[p, i]
            for j in range(n):
                row[j] += abs(value - scaled[p, j])
        for q in range(len(category)):
            own = category[q, i]
            if own != 0:
                for j in range(n):
                    known = category[q, j] != 0
                    compared[j] += known
                    unlike[j] += known & (category[q, j] != own)
        for j in range(n):
            row[j] = (row[j] + np.float32(unlike[j])) / (np.float32(fields) + np.float32(compared[j]))
    return d


def with_numba(number: Array, category: Array) -> Array:
    # Columns make the inner loops long.
    columns = np.ascontiguousarray(number.T)
    return from_columns(columns / np.ptp(columns, axis=1, keepdims=True), np.ascontiguousarray(category.T))


def case() -> Case:
    number = uniform(1500, 11, low=0) * uniform(11, low=1, high=100)
    return Case([number, uniform(1500, 18, dtype=np.uint8, low=0.6, high=6)], {"numba": with_numba})
