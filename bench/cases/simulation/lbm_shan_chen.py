import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHT = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, np.float32)
F = np.float32


@parallel_jit
def loops(f: Array, tau: np.float32, coupling: np.float32, rho: Array, psi: Array, g: Array) -> Array:
    _, h, w = f.shape
    omega = F(1) / tau
    for y in prange(h):
        for x in range(w):
            total = F(0)
            for q in range(9):
                total += f[q, y, x]
            rho[y, x] = total
            psi[y, x] = F(1) - np.exp(-total)
    for y in prange(h):
        rows = ((y + h - 1) % h, (y + h) % h, (y + 1) % h)
        ys = (np.int64(rows[0]), np.int64(rows[1]), np.int64(rows[2]))
        for x in range(w):
            xs = (x - 1 if x > 0 else w - 1, x, x + 1 if x < w - 1 else 0)
            pull_x = pull_y = mx = my = F(0)
            for q in range(1, 9):
                near = WEIGHT[q] * psi[ys[CY[q] + 1], xs[CX[q] + 1]]
                pull_x += F(CX[q]) * near
                pull_y += F(CY[q]) * near
                mx += F(CX[q]) * f[q, y, x]
                my += F(CY[q]) * f[q, y, x]
            density = rho[y, x]
            strength = tau * coupling * psi[y, x]
            ux = (mx - strength * pull_x) / density
            uy = (my - strength * pull_y) / density
            base = F(1) - F(1.5) * (ux * ux + uy * uy)
            for q in range(9):
                cu = F(CX[q]) * ux + F(CY[q]) * uy
                equilibrium = WEIGHT[q] * density * (base + F(3) * cu + F(4.5) * cu * cu)
                g[q, ys[CY[q] + 1], xs[CX[q] + 1]] = (F(1) - omega) * f[q, y, x] + omega * equilibrium
    return g


def case() -> Case:
    h, w = 400, 600
    f = WEIGHT[:, None, None] * uniform(h, w, low=0.6, high=0.8) * uniform(9, h, w, low=0.95, high=1.05)
    rho, psi, g = np.empty((h, w), F), np.empty((h, w), F), np.empty_like(f)
    peers = {"Numba": lambda f, tau, coupling: loops(f, F(tau), F(coupling), rho, psi, g)}
    return Case([f, 0.9, -5.0], peers)
