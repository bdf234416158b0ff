import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(
    y: Array, alpha: Array, beta: Array, gamma: Array, damping: float, period: int, horizon: int
) -> tuple[Array, Array]:
    series, steps = y.shape
    errors, forecast = np.empty(series, np.float32), np.empty((series, horizon), np.float32)
    phi, one, length = np.float32(damping), np.float32(1), np.float32(period)
    for s in numba.prange(series):
        a, b, g = alpha[s], beta[s], gamma[s]
        first, second = np.float32(0), np.float32(0)
        for t in range(period):
            first += y[s, t]
            second += y[s, period + t]
        level = first / length
        trend = (second / length - level) / length
        season = np.empty(period, np.float32)
        for t in range(period):
            season[t] = y[s, t] / level
        total, m = np.float32(0), 0  # a counter that wraps saves a division in each step
        for t in range(period, steps):
            base, factor = level + phi * trend, season[m]
            miss = y[s, t] - base * factor
            total += miss * miss
            following = a * y[s, t] / factor + (one - a) * base
            trend = b * (following - level) + (one - b) * phi * trend
            season[m] = g * y[s, t] / base + (one - g) * factor
            level = following
            m = m + 1 if m + 1 < period else 0
        errors[s] = total
        for h in range(horizon):
            trend *= phi
            level += trend
            forecast[s, h] = level * season[m]
            m = m + 1 if m + 1 < period else 0
    return errors, forecast


def case() -> Case:
    series, steps, period = 2000, 960, 24
    hours = np.arange(steps)
    daily = 1 + 0.3 * np.sin(2 * np.pi * hours / period + 3 * uniform(series, 1))
    y = ((100 + 0.02 * hours) * daily + 5 * uniform(series, steps)).astype(np.float32)
    alpha, beta, gamma = (uniform(series, low=0.02, high=high, seed=k) for k, high in enumerate((0.5, 0.1, 0.3)))
    return Case([y, alpha, beta, gamma, 0.95, period, 48], {"numba": with_numba})
