import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHT = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, np.float32)


@jit
def stream(source: Array, shift: int, row: Array) -> None:
    w = len(row)
    inner, target = source[1 - shift : w - 1 - shift], row[1:]
    for x in range(w - 2):
        target[x] = inner[x]
    row[0], row[w - 1] = source[-shift % w], source[(w - 1 - shift) % w]


@parallel_jit
def loops(f: Array, omega: float, g: Array, moments: Array) -> Array:
    _, h, w = f.shape
    rate = np.float32(omega)
    for t in prange(2):
        m, rho, ux, uy = moments[t, :9], moments[t, 9], moments[t, 10], moments[t, 11]
        for y in range(t * h // 2, (t + 1) * h // 2):
            for q in range(9):
                stream(f[q, (y - CY[q]) % h], CX[q], m[q])
            for x in range(w):
                rho[x] = m[0, x] + m[1, x] + m[2, x] + m[3, x] + m[4, x] + m[5, x] + m[6, x] + m[7, x] + m[8, x]
            for x in range(w):
                ux[x] = (m[1, x] - m[3, x] + m[5, x] - m[6, x] - m[7, x] + m[8, x]) / rho[x]
            for x in range(w):
                uy[x] = (m[2, x] - m[4, x] + m[5, x] + m[6, x] - m[7, x] - m[8, x]) / rho[x]
            for q in range(9):
                cx, cy, weight = np.float32(CX[q]), np.float32(CY[q]), WEIGHT[q]
                for x in range(w):
                    cu = cx * ux[x] + cy * uy[x]
                    rest = np.float32(1) - np.float32(1.5) * (ux[x] * ux[x] + uy[x] * uy[x])
                    balance = weight * rho[x] * (rest + cu * (np.float32(3) + np.float32(4.5) * cu))
                    g[q, y, x] = m[q, x] + rate * (balance - m[q, x])
    return g


def case() -> Case:
    f = WEIGHT[:, None, None] * uniform(9, 400, 1000, low=0.9, high=1.1)
    g, moments = np.empty_like(f), np.empty((2, 12, 1000), np.float32)
    return Case([f, 1.25], {"Numba": lambda f, omega: loops(f, omega, g, moments)})
