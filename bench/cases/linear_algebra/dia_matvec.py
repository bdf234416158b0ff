import numpy as np
from numba import prange
from scipy.sparse import dia_array

from cases import Array, Case, parallel_jit, uniform

BLOCK = 2048


@parallel_jit
def loops(diagonals: Array, offsets: Array, x: Array, y: Array) -> Array:
    n = x.size
    for block in prange((n + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        stop = min(start + BLOCK, n)
        y[start:stop] = 0
        for d in range(offsets.size):
            k = offsets[d]
            lo, hi = max(start, -k), min(stop, n - k)
            if lo < hi:
                out, values, source = y[lo:hi], diagonals[d, lo + k : hi + k], x[lo + k : hi + k]
                for i in range(hi - lo):
                    out[i] += values[i] * source[i]
    return y


def case() -> Case:
    side = 80
    n = side**3
    offsets = np.array([-side * side, -side, -1, 0, 1, side, side * side], np.int32)
    diagonals = uniform(offsets.size, n, dtype=np.float64)
    matrix = dia_array((diagonals, offsets), shape=(n, n))
    y = np.empty(n)
    peers = {
        "SciPy": lambda diagonals, offsets, x: matrix @ x,
        "Numba": lambda diagonals, offsets, x: loops(diagonals, offsets, x, y),
    }
    return Case([diagonals, offsets, uniform(n, dtype=np.float64)], peers, tolerance=1e-12)
