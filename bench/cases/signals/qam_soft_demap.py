import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

BLOCK = 256


@parallel_jit
def loops(received: Array, noise: Array, points: Array, llr: Array) -> Array:
    for block in prange((len(noise) + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        real, imaginary = received[first : first + BLOCK, 0].copy(), received[first : first + BLOCK, 1].copy()
        distance = np.empty_like(real)
        nearest = np.full((6, 2, BLOCK), 1e30, np.float32)
        for s in range(64):
            p, q = points[s, 0], points[s, 1]
            for n in range(len(real)):
                distance[n] = (real[n] - p) ** 2 + (imaginary[n] - q) ** 2
            for b in range(6):
                best = nearest[b, (s >> b) & 1]
                for n in range(len(real)):
                    best[n] = min(best[n], distance[n])
        for n in range(len(real)):
            for b in range(6):
                llr[first + n, b] = (nearest[b, 1, n] - nearest[b, 0, n]) / noise[first + n]
    return llr


def case() -> Case:
    symbols = 14 * 3276 * 2
    levels = np.array([-7, -5, -1, -3, 7, 5, 1, 3]) / np.sqrt(42)
    points = np.stack([np.repeat(levels, 8), np.tile(levels, 8)], axis=1).astype(np.float32)
    llr = np.empty((symbols, 6), np.float32)
    peers = {"Numba": lambda received, noise, points: loops(received, noise, points, llr)}
    return Case([uniform(symbols, 2, low=-1.2, high=1.2), uniform(symbols, low=0.01, high=0.05), points], peers)
