import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

GAMMA = 1.4


@parallel_jit
def primitives(q: Array, u: Array, v: Array, p: Array, sound: Array) -> None:
    for y in prange(q.shape[1]):
        for x in range(q.shape[2]):
            volume = 1 / q[0, y, x]
            mx, my = q[1, y, x], q[2, y, x]
            pressure = (GAMMA - 1) * (q[3, y, x] - 0.5 * volume * (mx * mx + my * my))
            u[y, x], v[y, x], p[y, x] = mx * volume, my * volume, pressure
            sound[y, x] = np.sqrt(GAMMA * pressure * volume)


@parallel_jit
def fluxes(q: Array, speed: Array, p: Array, sound: Array, dy: int, dx: int, flux: Array) -> None:
    for y in prange(q.shape[1] - dy):
        sl, sr, pl, pr = speed[y], speed[y + dy, dx:], p[y], p[y + dy, dx:]
        cl, cr = sound[y], sound[y + dy, dx:]
        for k in range(4):
            ql, qr, face = q[k, y], q[k, y + dy, dx:], flux[k, y]
            push, work = 1.0 if k == 1 + dy else 0.0, 1.0 if k == 3 else 0.0
            for x in range(qr.size):
                slow = min(sl[x] - cl[x], sr[x] - cr[x], 0.0)
                fast = max(sl[x] + cl[x], sr[x] + cr[x], 0.0)
                fl = ql[x] * sl[x] + pl[x] * (push + work * sl[x])
                fr = qr[x] * sr[x] + pr[x] * (push + work * sr[x])
                face[x] = (fast * fl - slow * fr + slow * fast * (qr[x] - ql[x])) / (fast - slow)


@parallel_jit
def update(q: Array, east: Array, north: Array, dt_over_h: float, out: Array) -> None:
    for y in prange(out.shape[1]):
        for k in range(4):
            for x in range(out.shape[2]):
                outflow = east[k, y + 1, x + 1] - east[k, y + 1, x] + north[k, y + 1, x + 1] - north[k, y, x + 1]
                out[k, y, x] = q[k, y + 1, x + 1] - dt_over_h * outflow


def case() -> Case:
    height, width = 386, 514
    density = uniform(height, width, dtype=np.float64, low=0.5, high=1.5)
    momentum = uniform(2, height, width, dtype=np.float64)
    pressure = uniform(height, width, dtype=np.float64, low=0.5, high=1.5, seed=1)
    state = np.stack([density, *momentum, pressure / (GAMMA - 1) + 0.5 * (momentum**2).sum(axis=0) / density])
    u, v, p, sound = np.empty_like(state)
    east, north, out = np.empty_like(state), np.empty_like(state), np.empty((4, height - 2, width - 2))

    def step(q: Array, dt_over_h: float) -> Array:
        primitives(q, u, v, p, sound)
        fluxes(q, u, p, sound, 0, 1, east)
        fluxes(q, v, p, sound, 1, 0, north)
        update(q, east, north, dt_over_h, out)
        return out

    return Case([state, 0.1], {"Numba": step}, tolerance=1e-9)
