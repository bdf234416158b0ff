import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

MATCH, MISMATCH, OPEN, EXTEND, BAND, NEVER = 1, -4, 6, 1, 32, -1000000


@parallel_jit
def loops(a: Array, a_length: Array, b: Array, b_length: Array, score: Array) -> Array:
    for p in prange(len(a)):
        n = b_length[p]
        best, down = np.full(n + 1, NEVER, np.int32), np.full(n + 1, NEVER, np.int32)
        best[0] = 0
        for j in range(1, min(n, BAND) + 1):
            best[j] = -OPEN - EXTEND * j
        for i in range(1, a_length[p] + 1):
            lo, base = max(1, i - BAND), a[p, i - 1]
            diagonal, across = best[lo - 1], NEVER
            left = NEVER if i > BAND else -OPEN - EXTEND * i
            best[0] = left
            for j in range(lo, min(n, i + BAND) + 1):
                above = best[j]
                gap = max(down[j], above - OPEN) - EXTEND
                across = max(across, left - OPEN) - EXTEND
                left = max(max(diagonal + (MATCH if base == b[p, j - 1] else MISMATCH), gap), across)
                down[j], best[j], diagonal = gap, left, above
        score[p] = best[n]
    return score


def case() -> Case:
    pairs, longest = 300, 250
    random = np.random.default_rng(0)
    a = uniform(pairs, longest, dtype=np.uint8, low=0, high=4)
    a_length = uniform(pairs, dtype=np.int32, low=120, high=longest + 1)
    b, b_length = np.zeros((pairs, longest + 16), np.uint8), np.empty(pairs, np.int32)
    for p in range(pairs):
        read = np.repeat(a[p, : a_length[p]], random.choice(3, a_length[p], p=[0.01, 0.98, 0.01]))
        read[random.random(len(read)) < 0.04] ^= 1
        b[p, : len(read)], b_length[p] = read, len(read)
    score = np.empty(pairs, np.int32)
    peers = {"Numba": lambda a, a_length, b, b_length: loops(a, a_length, b, b_length, score)}
    return Case([a, a_length, b, b_length], peers, tolerance=0)
