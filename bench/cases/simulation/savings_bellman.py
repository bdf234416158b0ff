import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

PERIODS = 20


@parallel_jit
def loops(
    assets: Array, cash: Array, transition: Array, discount: float, value: Array, policy: Array
) -> tuple[Array, Array]:
    states, points = cash.shape
    value[-1] = -1 / cash
    policy[-1] = 0
    for t in range(PERIODS - 2, -1, -1):
        for s in prange(states):
            future = np.zeros(points)
            for r in range(states):
                for b in range(points):
                    future[b] += discount * transition[s, r] * value[t + 1, r, b]
            for a in range(points):
                best, choice = -1e30, 0
                for b in range(points):
                    if cash[s, a] > assets[b]:
                        worth = future[b] - 1 / (cash[s, a] - assets[b])
                        if worth > best:
                            best, choice = worth, b
                value[t, s, a], policy[t, s, a] = best, choice
    return value, policy


def case() -> Case:
    states, points = 8, 200
    grid = 30 * np.linspace(0, 1, points) ** 2
    on_hand = 1.03 * grid + np.exp(np.linspace(-0.9, 0.9, states))[:, None]
    chain = uniform(states, states, dtype=np.float64, low=0) + 8 * np.eye(states)
    chain /= chain.sum(axis=1, keepdims=True)
    value, policy = np.empty((PERIODS, states, points)), np.empty((PERIODS, states, points), np.int32)
    peers = {"Numba": lambda assets, cash, transition, beta: loops(assets, cash, transition, beta, value, policy)}
    return Case([grid, on_hand, chain, 0.96], peers, tolerance=1e-9)
