import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHT = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36


@parallel_jit
def loops(f: Array, tau: float, smagorinsky: float, g: Array) -> Array:
    height, width = f.shape[:2]
    for y in prange(height):
        pulled, excess = np.empty(9), np.empty(9)
        for x in range(width):
            rho, ux, uy = 0.0, 0.0, 0.0
            for q in range(9):
                # An index of -1 wraps by itself.
                row, column = y - CY[q], x - CX[q]
                v = f[0 if row == height else row, 0 if column == width else column, q]
                pulled[q] = v
                rho += v
                ux += CX[q] * v
                uy += CY[q] * v
            ux /= rho
            uy /= rho
            speed2 = ux * ux + uy * uy
            pxx, pxy, pyy = 0.0, 0.0, 0.0
            for q in range(9):
                cu = CX[q] * ux + CY[q] * uy
                v = pulled[q] - WEIGHT[q] * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * speed2)
                excess[q] = v
                pxx += CX[q] * CX[q] * v
                pxy += CX[q] * CY[q] * v
                pyy += CY[q] * CY[q] * v
            stress = np.sqrt(2 * (pxx * pxx + 2 * pxy * pxy + pyy * pyy))
            omega = 2 / (tau + np.sqrt(tau * tau + 18 * smagorinsky * smagorinsky * stress / rho))
            for q in range(9):
                g[y, x, q] = pulled[q] - omega * excess[q]
    return g


def case() -> Case:
    f = WEIGHT * (1 + 0.1 * uniform(256, 512, 9, dtype=np.float64))
    g = np.empty_like(f)
    return Case([f, 0.51, 0.17], {"Numba": lambda f, tau, constant: loops(f, tau, constant, g)}, tolerance=1e-10)
