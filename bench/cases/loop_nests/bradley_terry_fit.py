"""A leaderboard of 420 players, in 50 rounds."""

import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(wins: Array, rounds: int) -> Array:
    n = len(wins)
    games, won = np.empty((n, n), np.int32), np.empty(n)
    for i in numba.prange(n):
        count = 0
        for j in range(n):
            games[i, j] = wins[i, j] + wins[j, i]
            count += wins[i, j]
        won[i] = count
    strength, following = np.ones(n), np.empty(n)
    for _ in range(rounds):
        for i in numba.prange(n):
            total = 0.0
            for j in range(n):
                total += games[i, j] / (strength[i] + strength[j])
            following[i] = won[i] / total
        # Plain loops, since array expressions would start the threads again.
        mean = 0.0
        for i in range(n):
            mean += following[i] / n
        for i in range(n):
            strength[i] = following[i] / mean
    return strength


def case() -> Case:
    skill = np.exp(uniform(420, dtype=np.float64, low=-1.5, high=1.5))
    wins = (uniform(420, 420, low=0, high=24) * skill[:, None] / (skill[:, None] + skill)).astype(np.int32)
    np.fill_diagonal(wins, 0)
    return Case([wins, 50], {"numba": with_numba}, tolerance=1e-9)
