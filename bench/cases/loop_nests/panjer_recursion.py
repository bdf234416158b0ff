import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(severity: Array, shape: Array, odds: Array, points: int) -> Array:
    portfolios, sizes = severity.shape
    total = np.empty((portfolios, points))
    for p in numba.prange(portfolios):
        a = odds[p] / (1 + odds[p])
        b = (shape[p] - 1) * a
        # The severities are reversed, so that both operands of the sums run forwards.
        plain, moment = np.empty(sizes), np.empty(sizes)
        for j in range(sizes):
            plain[sizes - 1 - j], moment[sizes - 1 - j] = severity[p, j], j * severity[p, j]
        total[p, 0] = (1 + odds[p] * (1 - severity[p, 0])) ** -shape[p]
        for n in range(1, points):
            terms = min(n, sizes - 1)
            earlier, f, jf = total[p, n - terms : n], plain[sizes - 1 - terms :], moment[sizes - 1 - terms :]
            first, second = 0.0, 0.0
            for k in range(terms):
                first += f[k] * earlier[k]
                second += jf[k] * earlier[k]
            total[p, n] = (a * first + b * second / n) / (1 - a * severity[p, 0])
    return total


def case() -> Case:
    portfolios, sizes, points = 24, 500, 3000
    scale = uniform(portfolios, 1, dtype=np.float64, low=30, high=90)
    severity = (1 + np.arange(sizes) / scale) ** -3.5
    severity /= severity.sum(1, keepdims=True)
    shape = uniform(portfolios, dtype=np.float64, low=3, high=8)
    odds = uniform(portfolios, dtype=np.float64, low=1, high=4, seed=1)
    return Case([severity, shape, odds, points], {"numba": with_numba}, 1e-9)
