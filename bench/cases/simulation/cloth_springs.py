import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, v: Array, spacing: float, stiffness: float, dt: float, new_x: Array, new_v: Array) -> None:
    _, height, width = x.shape
    side, k, step = np.float32(spacing), np.float32(stiffness), np.float32(dt)
    for row in prange(height):
        i = np.int64(row)
        for j in range(width):
            fx, fy, fz = np.float32(0), np.float32(0), np.float32(-9.81)
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    if (di != 0 or dj != 0) and 0 <= i + di < height and 0 <= j + dj < width:
                        dx = x[0, i + di, j + dj] - x[0, i, j]
                        dy = x[1, i + di, j + dj] - x[1, i, j]
                        dz = x[2, i + di, j + dj] - x[2, i, j]
                        rest = side * np.sqrt(np.float32(di * di + dj * dj))
                        pull = k * (np.float32(1) - rest / np.sqrt(dx * dx + dy * dy + dz * dz))
                        fx += pull * dx
                        fy += pull * dy
                        fz += pull * dz
            new_v[0, i, j] = v[0, i, j] + step * fx
            new_v[1, i, j] = v[1, i, j] + step * fy
            new_v[2, i, j] = v[2, i, j] + step * fz
            for c in range(3):
                new_x[c, i, j] = x[c, i, j] + step * new_v[c, i, j]


def case() -> Case:
    side, spacing = 512, 0.01
    x = uniform(3, side, side, low=-0.002, high=0.002)
    x[:2] += spacing * np.indices((side, side), np.float32)
    new_x, new_v = np.empty_like(x), np.empty_like(x)

    def with_numba(x: Array, v: Array, spacing: float, stiffness: float, dt: float) -> tuple[Array, Array]:
        loops(x, v, spacing, stiffness, dt, new_x, new_v)
        return new_x, new_v

    return Case([x, uniform(3, side, side, seed=1), spacing, 5e4, 1e-3], {"Numba": with_numba})
