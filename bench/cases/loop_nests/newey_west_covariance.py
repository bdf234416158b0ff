"""Forty years of daily returns on 72 regressors."""

import numpy as np
from scipy import ndimage

from cases import Array, Case, jit, uniform


def with_scipy(x: Array, residual: Array, lags: int) -> Array:
    score = x * residual[:, None]
    weights = 1 - np.arange(lags + 1) / (lags + 1)
    weights[0] = 0.5
    half = score.T @ ndimage.convolve1d(score, weights, axis=0, mode="constant", origin=-((lags + 1) // 2))
    return np.asarray((half + half.T) / len(x))


@jit
def scores(x: Array, residual: Array, lags: int) -> tuple[Array, Array]:
    steps, width = x.shape
    score, lagged = np.empty_like(x), np.empty_like(x)
    for t in range(steps):
        for k in range(width):
            score[t, k] = x[t, k] * residual[t]
            lagged[t, k] = score[t, k] / 2
        for lag in range(1, min(lags, t) + 1):
            weight, earlier = 1 - lag / (lags + 1), score[t - lag]
            for k in range(width):
                lagged[t, k] += weight * earlier[k]
    return score, lagged


def with_numba(x: Array, residual: Array, lags: int) -> Array:
    # The filter takes one thread, so that a second pool does not compete with that of the product.
    score, lagged = scores(x, residual, lags)
    half = score.T @ lagged
    return np.asarray((half + half.T) / len(x))


def case() -> Case:
    arguments: list[Array | float] = [uniform(10080, 72, dtype=np.float64), uniform(10080, dtype=np.float64), 11]
    return Case(arguments, {"scipy": with_scipy, "numba and numpy": with_numba}, tolerance=1e-10)
