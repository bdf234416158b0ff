import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def face(a: float, b: float, c: float, d: float, e: float) -> float:
    w0 = 0.1 / (1e-6 + 13 / 12 * (a - 2 * b + c) ** 2 + 0.25 * (a - 4 * b + 3 * c) ** 2) ** 2
    w1 = 0.6 / (1e-6 + 13 / 12 * (b - 2 * c + d) ** 2 + 0.25 * (b - d) ** 2) ** 2
    w2 = 0.3 / (1e-6 + 13 / 12 * (c - 2 * d + e) ** 2 + 0.25 * (3 * c - 4 * d + e) ** 2) ** 2
    mixed = w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)
    return mixed / (6 * (w0 + w1 + w2))


@parallel_jit
def loops(u: Array, cx: float, cy: float, p: Array, east: Array, north: Array, out: Array) -> Array:
    h, w = u.shape
    for y in prange(h + 5):
        row = u[(y + h - 3) % h]
        for x in range(w):
            p[y, x + 3] = row[x]
        for x in range(3):
            p[y, x] = row[w - 3 + x]
        for x in range(2):
            p[y, w + 3 + x] = row[x]
    for y in prange(h + 1):
        for x in range(w):
            north[y, x] = face(p[y, x + 3], p[y + 1, x + 3], p[y + 2, x + 3], p[y + 3, x + 3], p[y + 4, x + 3])
    for y in prange(h):
        for x in range(w + 1):
            east[y, x] = face(p[y + 3, x], p[y + 3, x + 1], p[y + 3, x + 2], p[y + 3, x + 3], p[y + 3, x + 4])
        for x in range(w):
            out[y, x] = u[y, x] - cx * (east[y, x + 1] - east[y, x]) - cy * (north[y + 1, x] - north[y, x])
    return out


def case() -> Case:
    h, w = 600, 800
    padded, east, north, out = np.empty((h + 5, w + 5)), np.empty((h, w + 1)), np.empty((h + 1, w)), np.empty((h, w))
    peers = {"Numba": lambda u, cx, cy: loops(u, cx, cy, padded, east, north, out)}
    return Case([uniform(h, w, dtype=np.float64), 0.2, 0.1], peers, tolerance=1e-10)
