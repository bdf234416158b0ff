import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
BACK = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
WEIGHT = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


@parallel_jit
def loops(f: Array, solid: Array, even_rate: float, odd_rate: float, drive: float, g: Array) -> Array:
    height, width = solid.shape
    for y in prange(height):
        arrived = np.empty(9)
        rows = ((y + 1) % height, np.int64(y), (y - 1) % height)
        for x in range(width):
            if solid[y, x]:
                for k in range(9):
                    g[y, x, k] = 0
                continue
            columns = (x + 1 if x + 1 < width else 0, x, x - 1 if x else width - 1)
            rho = ux = uy = 0.0
            for k in range(9):
                v, u = rows[CY[k] + 1], columns[CX[k] + 1]
                value = f[y, x, BACK[k]] if solid[v, u] else f[v, u, k]
                arrived[k] = value
                rho += value
                ux += CX[k] * value
                uy += CY[k] * value
            ux, uy = ux / rho, uy / rho
            rest = 1 - 1.5 * (ux * ux + uy * uy)
            for k in range(9):
                cu = CX[k] * ux + CY[k] * uy
                even = 0.5 * (arrived[k] + arrived[BACK[k]]) - WEIGHT[k] * rho * (rest + 4.5 * cu * cu)
                odd = 0.5 * (arrived[k] - arrived[BACK[k]]) - WEIGHT[k] * rho * 3 * cu
                g[y, x, k] = arrived[k] - even_rate * even - odd_rate * odd + 3 * WEIGHT[k] * CX[k] * drive
    return g


def case() -> Case:
    height, width = 300, 600
    y, x = np.indices((height, width))
    solid = np.zeros((height, width), np.uint8)
    for cy, cx in uniform(120, 2, low=0, high=1) * (height, width):
        solid[(y - cy) ** 2 + (x - cx) ** 2 < 12**2] = 1
    f = WEIGHT * uniform(height, width, 9, dtype=np.float64, low=0.9, high=1.1)
    g = np.empty_like(f)
    peers = {"Numba": lambda f, solid, even, odd, drive: loops(f, solid, even, odd, drive, g)}
    return Case([f, solid, 1.25, 8 / 9, 1e-5], peers, tolerance=1e-10)
