import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def lerp(a: np.float32, b: np.float32, t: np.float32) -> np.float32:
    return a + t * (b - a)


@parallel_jit
def loops(q: Array, u: Array, v: Array, w: Array, dt: float, o: Array) -> Array:
    depth, height, width = q.shape
    step, zero = np.float32(dt), np.float32(0)
    for z in prange(depth):
        for y in range(height):
            for x in range(width):
                px = min(max(np.float32(x) - step * u[z, y, x], zero), np.float32(width - 1))
                py = min(max(np.float32(y) - step * v[z, y, x], zero), np.float32(height - 1))
                pz = min(max(np.float32(z) - step * w[z, y, x], zero), np.float32(depth - 1))
                i, j, k = min(int(px), width - 2), min(int(py), height - 2), min(int(pz), depth - 2)
                tx, ty, tz = px - np.float32(i), py - np.float32(j), pz - np.float32(k)
                a = lerp(q[k, j, i], q[k, j, i + 1], tx)
                b = lerp(q[k, j + 1, i], q[k, j + 1, i + 1], tx)
                c = lerp(q[k + 1, j, i], q[k + 1, j, i + 1], tx)
                d = lerp(q[k + 1, j + 1, i], q[k + 1, j + 1, i + 1], tx)
                o[z, y, x] = lerp(lerp(a, b, ty), lerp(c, d, ty), tz)
    return o


def case() -> Case:
    shape = (96, 96, 96)
    z, y, x = np.indices(shape, np.float32) * np.float32(2 * np.pi / 96)
    u, v, w = np.sin(z) + np.cos(y), np.sin(x) + np.cos(z), np.sin(y) + np.cos(x)
    o = np.empty(shape, np.float32)
    return Case([uniform(*shape, low=0), u, v, w, 1.5], {"Numba": lambda q, u, v, w, dt: loops(q, u, v, w, dt, o)})
