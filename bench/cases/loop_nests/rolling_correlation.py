import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(returns: Array, market: Array, window: int, r: Array) -> Array:
    days, assets = r.shape
    chunks = 2
    for chunk in prange(chunks):  # each thread warms up its own running sums
        first, last = chunk * days // chunks, (chunk + 1) * days // chunks
        sx, sxx, sxy = np.zeros(assets), np.zeros(assets), np.zeros(assets)
        sy = syy = 0.0
        for t in range(first, first + window - 1):
            y = market[t]
            sy += y
            syy += y * y
            for a in range(assets):
                x = returns[t, a]
                sx[a] += x
                sxx[a] += x * x
                sxy[a] += x * y
        for t in range(first, last):
            new_y, old_y = market[t + window - 1], market[t]
            sy += new_y
            syy += new_y * new_y
            spread = window * syy - sy * sy
            for a in range(assets):
                new, old = returns[t + window - 1, a], returns[t, a]
                total, squares, cross = sx[a] + new, sxx[a] + new * new, sxy[a] + new * new_y
                r[t, a] = (window * cross - total * sy) / np.sqrt((window * squares - total * total) * spread)
                sx[a], sxx[a], sxy[a] = total - old, squares - old * old, cross - old * old_y
            sy -= old_y
            syy -= old_y * old_y
    return r


def case() -> Case:
    days, assets, window = 2520, 500, 60
    market = 0.02 * uniform(days, dtype=np.float64)
    returns = market[:, None] * uniform(assets, low=0.3, high=1.7) + 0.03 * uniform(days, assets, dtype=np.float64)
    r = np.empty((days - window + 1, assets))
    peers = {"Numba": lambda returns, market, window: loops(returns, market, window, r)}
    return Case([returns, market, window], peers, tolerance=1e-9)
