import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

NEGATIVE = [-1.0, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500]
POSITIVE = [0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.5626170, 0.7229568, 1.0]
NF4 = np.array([*NEGATIVE, 0.0, *POSITIVE], np.float32)


@parallel_jit
def loops(absmax: Array, packed: Array, x: Array, y: Array) -> Array:
    for m in prange(absmax.shape[0]):
        total = np.float32(0)
        for block in range(absmax.shape[1]):
            dot = np.float32(0)
            for j in range(32):
                at = 32 * block + j
                byte = packed[m, at]
                dot += NF4[byte >> 4] * x[2 * at] + NF4[byte & 15] * x[2 * at + 1]
            total += dot * absmax[m, block]
        y[m] = total
    return y


def case() -> Case:
    rows, columns = 4096, 4096
    y = np.empty(rows, np.float32)
    arguments = [
        uniform(rows, columns // 64, low=0.02, high=0.08),
        uniform(rows, columns // 2, dtype=np.uint8, low=0, high=256),
        uniform(columns),
    ]
    return Case(arguments, {"Numba": lambda absmax, packed, x: loops(absmax, packed, x, y)})
