import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

BAND = 12
FAR = 1e300  # fastmath assumes that nothing is infinite


@jit
def warp_distance(a: Array, b: Array) -> float:
    length = a.shape[0]
    previous, current = np.full(length + 1, FAR), np.full(length + 1, FAR)
    previous[0] = 0
    for i in range(length):
        first = max(0, i - BAND)
        left = FAR
        current[first] = FAR
        for j in range(first, min(length, i + BAND + 1)):
            gap = a[i] - b[j]
            left = gap * gap + min(min(previous[j], previous[j + 1]), left)
            current[j + 1] = left
        previous, current = current, previous
    return float(np.sqrt(previous[length]))


@parallel_jit
def loops(query: Array, series: Array, distance: Array) -> Array:
    for n in prange(series.shape[0]):
        distance[n] = warp_distance(query, series[n])
    return distance


def case() -> Case:
    query = np.cumsum(uniform(128, dtype=np.float64))
    series = np.cumsum(uniform(1000, 128, dtype=np.float64), axis=1)
    distance = np.empty(len(series))
    return Case([query, series], {"Numba": lambda query, series: loops(query, series, distance)}, tolerance=1e-10)
