import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

F = np.float32  # a Python number would widen the arithmetic
EPSILON, COUPLING, DIFFUSION, TINY = F(0.05), F(3.19), F(2), F(1e-12)
STRIP = 50


@jit
def shape(p: F, q: F) -> tuple[F, F]:
    norm = p * p + q * q
    common = EPSILON * p * q / (norm * norm + TINY)
    return F(1) + EPSILON - F(8) * common * p * q, F(-16) * common * (p * p - q * q)


@jit
def fluxes(
    near: Array, far: Array, near_low: Array, far_low: Array, near_high: Array, far_high: Array, k: F, out: Array
) -> None:
    for x in range(out.size):
        normal = (far[x] - near[x]) * k
        across = (near_high[x] - near_low[x] + far_high[x] - far_low[x]) * (F(0.25) * k)
        width, turn = shape(normal, across)
        out[x] = width * (width * normal - turn * across)


@jit
def strip(phi: Array, u: Array, k: F, dt: F, next_phi: Array, next_u: Array) -> None:
    n = next_phi.shape[1]
    # Each face is computed once: one row's south is the next row's north.
    east, north, south, change = np.empty(n + 1, F), np.empty(n, F), np.empty(n, F), np.empty(n, F)
    fluxes(phi[0, 1:], phi[1, 1:], phi[0], phi[1], phi[0, 2:], phi[1, 2:], k, north)
    for y in range(next_phi.shape[0]):
        up, row, down = phi[y], phi[y + 1], phi[y + 2]
        fluxes(row, row[1:], up, up[1:], down, down[1:], k, east)
        fluxes(row[1:], down[1:], row, down, row[2:], down[2:], k, south)
        for x in range(n):
            width, _ = shape((row[x + 2] - row[x]) * (F(0.5) * k), (down[x + 1] - up[x + 1]) * (F(0.5) * k))
            well = F(1) - row[x + 1] * row[x + 1]
            divergence = (east[x + 1] - east[x] + south[x] - north[x]) * k
            change[x] = dt * (divergence + (row[x + 1] - COUPLING * u[y + 1, x + 1] * well) * well) / (width * width)
        for x in range(n):
            next_phi[y, x] = row[x + 1] + change[x]
        for x in range(n):
            own = u[y + 1, x + 1]
            laplacian = (u[y, x + 1] + u[y + 2, x + 1] + u[y + 1, x] + u[y + 1, x + 2] - F(4) * own) * (k * k)
            next_u[y, x] = own + dt * DIFFUSION * laplacian + F(0.5) * change[x]
        north, south = south, north


@parallel_jit
def by_strips(phi: Array, u: Array, h: float, dt: float) -> tuple[Array, Array]:
    rows, columns = phi.shape[0] - 2, phi.shape[1] - 2
    next_phi, next_u = np.empty((rows, columns), F), np.empty((rows, columns), F)
    for index in numba.prange((rows + STRIP - 1) // STRIP):
        top = index * STRIP
        end = top + STRIP
        strip(phi[top : end + 2], u[top : end + 2], F(1 / h), F(dt), next_phi[top:end], next_u[top:end])
    return next_phi, next_u


def case() -> Case:
    size, h = 1202, 0.4
    y, x = (np.indices((size, size)) - size / 2) * h
    outside = np.hypot(x, y) - 120 * (1 + 0.4 * np.cos(4 * np.arctan2(y, x)))
    phi = -np.tanh(outside / np.sqrt(2))
    u = -0.55 * (1 - np.exp(-np.maximum(outside, 0) / 20)) + 0.01 * uniform(size, size)
    return Case([phi.astype(F), u.astype(F), h, 0.016], {"numba": by_strips}, tolerance=1e-5)
