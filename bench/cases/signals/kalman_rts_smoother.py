import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(z: Array, seen: Array, dt: float, q: float, r: float) -> tuple[Array, Array]:
    tracks, length = z.shape
    position, speed = np.empty_like(z), np.empty_like(z)
    qa, qb, qc = q * dt**3 / 3, q * dt**2 / 2, q * dt
    for s in numba.prange(tracks):
        gains = np.empty((length, 4))
        x, v, a, b, c = z[s, 0], 0.0, r, 0.0, 100.0
        position[s, 0], speed[s, 0] = x, v
        for t in range(length - 1):
            ab, bc = a + dt * b, b + dt * c
            na, nb, nc = ab + dt * bc + qa, bc + qb, c + qc
            # The smoother's gains are made here, where they fill the filter's idle cycles.
            scale = 1 / (na * nc - nb * nb)
            gains[t, 0], gains[t, 1] = (ab * nc - b * nb) * scale, (b * na - ab * nb) * scale
            gains[t, 2], gains[t, 3] = (bc * nc - c * nb) * scale, (c * na - bc * nb) * scale
            trust = seen[s, t + 1] / (na + r)
            x += dt * v
            surprise = (z[s, t + 1] - x) * trust
            x, v = x + na * surprise, v + nb * surprise
            a, b, c = na - na * na * trust, nb - na * nb * trust, nc - nb * nb * trust
            position[s, t + 1], speed[s, t + 1] = x, v
        for t in range(length - 2, -1, -1):
            dx, dv = x - (position[s, t] + dt * speed[s, t]), v - speed[s, t]
            x = position[s, t] + gains[t, 0] * dx + gains[t, 1] * dv
            v = speed[s, t] + gains[t, 2] * dx + gains[t, 3] * dv
            position[s, t], speed[s, t] = x, v
    return position, speed


def case() -> Case:
    tracks, length = 500, 1200
    truth = 0.1 * np.cumsum(np.cumsum(0.3 * uniform(tracks, length, dtype=np.float64), 1), 1)
    z, seen = truth + uniform(tracks, length, seed=1), uniform(tracks, length, low=0, high=1, seed=2) < 0.9
    return Case([z, seen, 0.1, 0.3, 0.33], {"Numba": with_numba}, tolerance=1e-9)
