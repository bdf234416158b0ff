import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def weno(a: float, b: float, c: float, d: float, e: float) -> float:
    w0 = 0.1 / (1e-6 + 13 / 12 * (a - 2 * b + c) ** 2 + 0.25 * (a - 4 * b + 3 * c) ** 2) ** 2
    w1 = 0.6 / (1e-6 + 13 / 12 * (b - 2 * c + d) ** 2 + 0.25 * (b - d) ** 2) ** 2
    w2 = 0.3 / (1e-6 + 13 / 12 * (c - 2 * d + e) ** 2 + 0.25 * (3 * c - 4 * d + e) ** 2) ** 2
    total = w0 * (2 * a - 7 * b + 11 * c) + w1 * (-b + 5 * c + 2 * d) + w2 * (2 * c + 5 * d - e)
    return total / (6 * (w0 + w1 + w2))


@jit
def godunov(speed: float, back: float, ahead: float) -> float:
    sign = 1.0 if speed > 0 else -1.0
    return max(sign * back, -sign * ahead, 0.0) ** 2


@parallel_jit
def loops(speed: Array, phi: Array, dt: float, spacing: float, moved: Array) -> Array:
    inverse = 1 / spacing
    for y in prange(speed.shape[0]):
        for x in range(speed.shape[1]):
            a = inverse * (phi[y + 3, x + 1] - phi[y + 3, x])
            b = inverse * (phi[y + 3, x + 2] - phi[y + 3, x + 1])
            c = inverse * (phi[y + 3, x + 3] - phi[y + 3, x + 2])
            d = inverse * (phi[y + 3, x + 4] - phi[y + 3, x + 3])
            e = inverse * (phi[y + 3, x + 5] - phi[y + 3, x + 4])
            f = inverse * (phi[y + 3, x + 6] - phi[y + 3, x + 5])
            gx = godunov(speed[y, x], weno(a, b, c, d, e), weno(f, e, d, c, b))
            a = inverse * (phi[y + 1, x + 3] - phi[y, x + 3])
            b = inverse * (phi[y + 2, x + 3] - phi[y + 1, x + 3])
            c = inverse * (phi[y + 3, x + 3] - phi[y + 2, x + 3])
            d = inverse * (phi[y + 4, x + 3] - phi[y + 3, x + 3])
            e = inverse * (phi[y + 5, x + 3] - phi[y + 4, x + 3])
            f = inverse * (phi[y + 6, x + 3] - phi[y + 5, x + 3])
            gy = godunov(speed[y, x], weno(a, b, c, d, e), weno(f, e, d, c, b))
            moved[y, x] = phi[y + 3, x + 3] - dt * speed[y, x] * np.sqrt(gx + gy)
    return moved


def case() -> Case:
    n = 400
    spacing = 1 / n
    y, x = (np.indices((n + 6, n + 6)) - 3) * spacing
    phi = np.minimum(np.hypot(x - 0.35, y - 0.4) - 0.2, np.maximum(abs(x - 0.65), abs(y - 0.6)) - 0.15)
    moved = np.empty((n, n))
    peers = {"Numba": lambda speed, phi, dt, spacing: loops(speed, phi, dt, spacing, moved)}
    return Case([uniform(n, n, dtype=np.float64), phi, 0.5 * spacing, spacing], peers, tolerance=1e-9)
