import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

STEPS = 7


@jit
def side(poles: Array, weights: Array, origin: float, mu: float) -> tuple[float, float]:
    value = slope = 0.0
    for j in range(poles.size):
        inverse = 1 / (poles[j] - origin - mu)
        term = weights[j] * inverse
        value += term
        slope += term * inverse
    return value, slope


@parallel_jit
def interpolate(d: Array, z: Array, rho: float) -> Array:
    n = d.size
    weights = np.empty(n)
    reach = 0.0
    for j in range(n):
        weights[j] = rho * z[j] * z[j]
        reach += 2 * weights[j]
    roots = np.empty(n)
    for i in numba.prange(n):
        after = np.int64(i) + 1
        gap = d[after] - d[i] if after < n else reach
        mu = gap / 2
        for _ in range(STEPS):
            psi, left = side(d[:after], weights[:after], d[i], mu)
            phi, right = side(d[after:], weights[after:], d[i], mu)
            c = 1 + psi + phi + left * mu - right * (gap - mu)
            s = left * mu * mu
            b = c * gap + s + right * (gap - mu) * (gap - mu)
            mu = 2 * s * gap / (b + np.sqrt(abs(b * b - 4 * c * s * gap)))
        roots[i] = d[i] + mu
    return roots


def case() -> Case:
    n = 1500
    # Deflation has already removed close poles and tiny weights.
    d = np.cumsum(uniform(n, dtype=np.float64, low=0.2, high=1.8)) / n
    z = uniform(n, dtype=np.float64, low=0.2, high=1, seed=1)
    return Case([d, z / np.linalg.norm(z), 0.7], {"numba": interpolate}, tolerance=1e-10)
