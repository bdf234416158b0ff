import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

CX = np.array([0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0])
CY = np.array([0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1])
CZ = np.array([0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1])
BACK = np.array([0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15, 18, 17])
WEIGHT = np.array([1 / 3] + [1 / 18] * 6 + [1 / 36] * 12, np.float32)
ONE, THREE, LINEAR, SQUARE = np.float32(1), np.float32(3), np.float32(1.5), np.float32(4.5)


@parallel_jit
def loops(f: Array, solid: Array, omega: np.float32, g: Array) -> Array:
    depth, height, width = solid.shape
    for z in prange(depth):
        # A row at a time, so that the loops over x vectorize.
        pulled = np.empty((19, width), np.float32)
        rho, ux = np.empty(width, np.float32), np.empty(width, np.float32)
        uy, uz = np.empty(width, np.float32), np.empty(width, np.float32)
        for y in range(height):
            for x in range(width):
                rho[x] = ux[x] = uy[x] = uz[x] = 0
            for q in range(19):
                row = f[q, (z - CZ[q]) % depth, (y - CY[q]) % height]
                inner = row[1 - CX[q] :]
                for x in range(width - 2):
                    pulled[q, x + 1] = inner[x]
                pulled[q, 0] = row[-CX[q] % width]
                pulled[q, width - 1] = row[(width - 1 - CX[q]) % width]
                cx, cy, cz = np.float32(CX[q]), np.float32(CY[q]), np.float32(CZ[q])
                for x in range(width):
                    v = pulled[q, x]
                    rho[x] += v
                    ux[x] += cx * v
                    uy[x] += cy * v
                    uz[x] += cz * v
            for x in range(width):
                inverse = ONE / rho[x]
                ux[x] *= inverse
                uy[x] *= inverse
                uz[x] *= inverse
            for q in range(19):
                cx, cy, cz, w = np.float32(CX[q]), np.float32(CY[q]), np.float32(CZ[q]), WEIGHT[q]
                ahead, behind = pulled[q], pulled[BACK[q]]
                for x in range(width):
                    cu = cx * ux[x] + cy * uy[x] + cz * uz[x]
                    uu = ux[x] * ux[x] + uy[x] * uy[x] + uz[x] * uz[x]
                    balance = w * rho[x] * (ONE + cu * (THREE + SQUARE * cu) - LINEAR * uu)
                    bounced, collided = behind[x], ahead[x] + omega * (balance - ahead[x])
                    g[q, z, y, x] = bounced if solid[z, y, x] else collided
    return g


def case() -> Case:
    shape = (40, 40, 100)
    f = WEIGHT[:, None, None, None] * uniform(19, *shape, low=0.9, high=1.1)
    solid = (uniform(*shape, low=0, high=1) < 0.15).astype(np.uint8)
    g = np.empty_like(f)
    return Case([f, solid, 1.6], {"Numba": lambda f, solid, omega: loops(f, solid, np.float32(omega), g)})
