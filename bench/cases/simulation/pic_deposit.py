import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def serial(x: Array, y: Array, charge: Array, rho: Array) -> Array:
    one = np.float32(1)
    for p in range(len(x)):
        i, j = np.uint32(y[p]), np.uint32(x[p])
        below, right = np.uint32(i + 1), np.uint32(j + 1)
        fy, fx = y[p] - np.float32(i), x[p] - np.float32(j)
        upper, lower = charge[p] * (one - fy), charge[p] * fy
        rho[i, j] += upper * (one - fx)
        rho[i, right] += upper * fx
        rho[below, j] += lower * (one - fx)
        rho[below, right] += lower * fx
    return rho


@parallel_jit
def private_grids(x: Array, y: Array, charge: Array, rho: Array, grids: Array) -> Array:
    for t in prange(2):
        start, end = t * len(x) // 2, (t + 1) * len(x) // 2
        grids[t] = 0
        serial(x[start:end], y[start:end], charge[start:end], grids[t])
    for i in prange(rho.shape[0]):
        for j in range(rho.shape[1]):
            rho[i, j] += grids[0, i, j] + grids[1, i, j]
    return rho


def case() -> Case:
    n = 1_000_000
    x, y = uniform(n, low=0, high=255.99), uniform(n, low=0, high=191.99, seed=1)
    grids = np.empty((2, 193, 257), np.float32)
    peers = {"Numba": serial, "Numba, private grids": lambda x, y, q, rho: private_grids(x, y, q, rho, grids)}
    return Case([x, y, uniform(n, seed=2), np.zeros((193, 257), np.float32)], peers)
