import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

GRAVITY = 9.81


@parallel_jit
def loops(
    u: Array, v: Array, h: Array, coriolis: Array, spacing: float, work: Array, du: Array, dv: Array, dh: Array
) -> tuple[Array, Array, Array]:
    rows, columns = h.shape
    flux_x, flux_y, vorticity, head = work[0], work[1], work[2], work[3]
    inverse = 1 / spacing
    for y in prange(rows):
        s, n = np.uint64((y + rows - 1) % rows), np.uint64((y + 1) % rows)
        for x in range(columns):
            w, e = x - 1 if x > 0 else columns - 1, x + 1 if x < columns - 1 else 0
            flux_x[y, x] = 0.5 * (h[y, x] + h[y, w]) * u[y, x]
            flux_y[y, x] = 0.5 * (h[y, x] + h[s, x]) * v[y, x]
            curl = inverse * (v[y, x] - v[y, w] - u[y, x] + u[s, x])
            vorticity[y, x] = 4 * (coriolis[y] + curl) / (h[y, x] + h[y, w] + h[s, x] + h[s, w])
            head[y, x] = GRAVITY * h[y, x] + 0.25 * (u[y, x] ** 2 + u[y, e] ** 2 + v[y, x] ** 2 + v[n, x] ** 2)
    for y in prange(rows):
        s, n = np.uint64((y + rows - 1) % rows), np.uint64((y + 1) % rows)
        for x in range(columns):
            w, e = x - 1 if x > 0 else columns - 1, x + 1 if x < columns - 1 else 0
            across = flux_y[y, x] + flux_y[y, w] + flux_y[n, x] + flux_y[n, w]
            along = flux_x[y, x] + flux_x[y, e] + flux_x[s, x] + flux_x[s, e]
            du[y, x] = 0.125 * (vorticity[y, x] + vorticity[n, x]) * across - inverse * (head[y, x] - head[y, w])
            dv[y, x] = -0.125 * (vorticity[y, x] + vorticity[y, e]) * along - inverse * (head[y, x] - head[s, x])
            dh[y, x] = -inverse * (flux_x[y, e] - flux_x[y, x] + flux_y[n, x] - flux_y[y, x])
    return du, dv, dh


def case() -> Case:
    shape = (512, 512)
    u, v = uniform(*shape, dtype=np.float64), uniform(*shape, dtype=np.float64, seed=1)
    h = uniform(*shape, dtype=np.float64, low=499, high=501, seed=2)
    coriolis = np.linspace(0.8e-4, 1.2e-4, shape[0])
    work, du, dv, dh = np.empty((4, *shape)), np.empty(shape), np.empty(shape), np.empty(shape)
    peers = {"Numba": lambda u, v, h, coriolis, spacing: loops(u, v, h, coriolis, spacing, work, du, dv, dh)}
    return Case([u, v, h, coriolis, 5000.0], peers, tolerance=1e-9)
