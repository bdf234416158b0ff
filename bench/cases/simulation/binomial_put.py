import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

STEPS = 250


@parallel_jit
def loops(spot: Array, strike: Array, years: Array, rate: float, sigma: float, price: Array) -> Array:
    for n in prange(len(spot)):
        dt, k = years[n] / STEPS, strike[n]
        up, growth = np.exp(sigma * np.sqrt(dt)), np.exp(rate * dt)
        p = (growth - 1 / up) / (up - 1 / up)
        pu, pd = p / growth, (1 - p) / growth
        stock, worth = np.empty(STEPS + 1), np.empty(STEPS + 1)
        level = spot[n] * up**-STEPS
        for j in range(STEPS + 1):
            stock[j], worth[j] = level, max(k - level, 0.0)
            level *= up * up
        for t in range(STEPS, 0, -1):
            for j in range(t):
                stock[j] *= up
                worth[j] = max(pu * worth[j + 1] + pd * worth[j], k - stock[j])
        price[n] = worth[0]
    return price


def case() -> Case:
    spot, strike = (uniform(500, dtype=np.float64, low=80, high=120, seed=seed) for seed in (0, 1))
    years, price = uniform(500, dtype=np.float64, low=0.25, high=2, seed=2), np.empty(500)
    return Case(
        [spot, strike, years, 0.04, 0.3],
        {"Numba": lambda spot, strike, years, rate, sigma: loops(spot, strike, years, rate, sigma, price)},
        1e-9,
    )
