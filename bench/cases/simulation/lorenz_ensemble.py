from typing import Any

import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def slope(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    return np.float32(10) * (y - x), x * (np.float32(28) - z) - y, x * y - np.float32(8 / 3) * z


@parallel_jit
def loops(xs: Array, ys: Array, zs: Array, dt: float) -> tuple[Array, Array, Array]:
    whole, half, sixth, two = np.float32(dt), np.float32(dt / 2), np.float32(dt / 6), np.float32(2)
    for block in prange((len(xs) + 511) // 512):
        start, end = block * 512, block * 512 + 512
        bx, by, bz = xs[start:end], ys[start:end], zs[start:end]
        for _ in range(100):
            for n in range(len(bx)):
                x, y, z = bx[n], by[n], bz[n]
                x1, y1, z1 = slope(x, y, z)
                x2, y2, z2 = slope(x + half * x1, y + half * y1, z + half * z1)
                x3, y3, z3 = slope(x + half * x2, y + half * y2, z + half * z2)
                x4, y4, z4 = slope(x + whole * x3, y + whole * y3, z + whole * z3)
                bx[n] = x + sixth * (x1 + two * (x2 + x3) + x4)
                by[n] = y + sixth * (y1 + two * (y2 + y3) + y4)
                bz[n] = z + sixth * (z1 + two * (z2 + z3) + z4)
    return xs, ys, zs


def case() -> Case:
    n = 30_000
    x, y, z = 15 * uniform(n), 20 * uniform(n, seed=1), uniform(n, low=10, high=40, seed=2)
    return Case([x, y, z, 0.002], {"Numba": loops})
