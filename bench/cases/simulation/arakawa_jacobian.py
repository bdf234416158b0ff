import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(psi: Array, coriolis: Array, dx: float) -> Array:
    layers, h, w = psi.shape
    tendency = np.empty((layers, h - 4, w - 4))
    inverse = 1 / (dx * dx)
    for layer in numba.prange(layers):
        p = psi[layer]
        q = np.empty((3, w - 2))  # only three rows of vorticity are needed at a time
        for y in range(1, h - 1):
            north = q[y % 3]
            for x in range(w - 2):
                around = p[y, x + 2] + p[y, x] + p[y + 1, x + 1] + p[y - 1, x + 1]
                north[x] = coriolis[y] + (around - 4 * p[y, x + 1]) * inverse
            if y < 3:
                continue
            south, middle, out = q[(y - 2) % 3], q[(y - 1) % 3], tendency[layer, y - 3]
            ps, pm, pn = p[y - 2, 1:], p[y - 1, 1:], p[y, 1:]
            for x in range(w - 4):
                c, e = x + 1, x + 2
                total = (pm[e] - pm[x]) * (north[c] - south[c]) - (pn[c] - ps[c]) * (middle[e] - middle[x])
                total += pm[e] * (north[e] - south[e]) - pm[x] * (north[x] - south[x])
                total += ps[c] * (south[e] - south[x]) - pn[c] * (north[e] - north[x])
                total += north[c] * (pn[e] - pn[x]) - south[c] * (ps[e] - ps[x])
                total += middle[x] * (pn[x] - ps[x]) - middle[e] * (pn[e] - ps[e])
                out[x] = total * (-inverse / 12)
    return tendency


def case() -> Case:
    psi = 1e3 * uniform(6, 388, 516, dtype=np.float64)
    return Case([psi, np.linspace(7e-5, 1.1e-4, 388), 5000.0], {"numba": with_numba}, tolerance=1e-10)
