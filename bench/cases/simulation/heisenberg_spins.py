import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(m: Array, easy: np.float32, damping: np.float32, dt: np.float32, out: Array) -> Array:
    _, d, h, w = m.shape
    for z in prange(d):
        field = np.empty((3, w), np.float32)
        for y in range(h):
            for c in range(3):
                row, f = m[c, z, y], field[c]
                below, above = m[c, (z + d - 1) % d, y], m[c, (z + 1) % d, y]
                south, north = m[c, z, (y + h - 1) % h], m[c, z, (y + 1) % h]
                f[0] = row[w - 1] + row[1]
                f[w - 1] = row[w - 2] + row[0]
                for x in range(w - 2):
                    f[x + 1] = row[x] + row[x + 2]
                for x in range(w):
                    f[x] += below[x] + above[x] + south[x] + north[x]
            for x in range(w):
                mx, my, mz = m[0, z, y, x], m[1, z, y, x], m[2, z, y, x]
                fx, fy, fz = field[0, x], field[1, x], field[2, x] + easy * mz
                tx, ty, tz = my * fz - mz * fy, mz * fx - mx * fz, mx * fy - my * fx
                nx = mx - dt * (tx + damping * (my * tz - mz * ty))
                ny = my - dt * (ty + damping * (mz * tx - mx * tz))
                nz = mz - dt * (tz + damping * (mx * ty - my * tx))
                scale = np.float32(1) / np.sqrt(nx * nx + ny * ny + nz * nz)
                out[0, z, y, x], out[1, z, y, x], out[2, z, y, x] = nx * scale, ny * scale, nz * scale
    return out


def case() -> Case:
    m = uniform(3, 40, 120, 160)
    m /= np.linalg.norm(m, axis=0)
    out = np.empty_like(m)
    peers = {"Numba": lambda m, easy, damping, dt: loops(m, np.float32(easy), np.float32(damping), np.float32(dt), out)}
    return Case([m, 0.3, 0.1, 0.02], peers)
