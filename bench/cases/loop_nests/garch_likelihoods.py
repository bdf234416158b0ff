import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    returns: Array, omega: Array, alpha: Array, beta: Array, likelihood: Array, forecast: Array
) -> tuple[Array, Array]:
    assets, days = returns.shape
    for a in prange(assets):
        mean = 0.0
        for t in range(days):
            mean += returns[a, t]
        mean /= days
        variance = 0.0
        for t in range(days):
            variance += (returns[a, t] - mean) ** 2
        variance /= days
        total = 0.0
        for t in range(days):
            shock = (returns[a, t] - mean) ** 2
            total += np.log(2 * np.pi) + np.log(variance) + shock / variance
            variance = omega[a] + alpha[a] * shock + beta[a] * variance
        likelihood[a] = -0.5 * total
        forecast[a] = variance
    return likelihood, forecast


def case() -> Case:
    assets, days = 500, 2520
    arguments = [
        uniform(assets, days, dtype=np.float64, low=-0.03, high=0.03),
        uniform(assets, dtype=np.float64, low=1e-5, high=3e-5),
        uniform(assets, dtype=np.float64, low=0.03, high=0.1, seed=1),
        uniform(assets, dtype=np.float64, low=0.8, high=0.89, seed=2),
    ]
    likelihood, forecast = np.empty(assets), np.empty(assets)
    peers = {"Numba": lambda returns, omega, alpha, beta: loops(returns, omega, alpha, beta, likelihood, forecast)}
    return Case(arguments, peers, tolerance=1e-10)
