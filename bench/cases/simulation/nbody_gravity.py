import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(pos: Array, mass: Array, acc: Array) -> Array:
    x, y, z = pos[:, 0].copy(), pos[:, 1].copy(), pos[:, 2].copy()
    for i in prange(len(mass)):
        ax = ay = az = np.float32(0)
        for j in range(len(mass)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + np.float32(0.01)
            pull = mass[j] / (r2 * np.sqrt(r2))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az
    return acc


def case() -> Case:
    n = 3000
    acc = np.empty((n, 3), np.float32)
    return Case([uniform(n, 3), uniform(n, low=0.5, high=2)], {"Numba": lambda pos, mass: loops(pos, mass, acc)})
