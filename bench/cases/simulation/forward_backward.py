import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    start: Array, move: Array, emit: Array, symbol: Array, posterior: Array, likelihood: Array
) -> tuple[Array, Array]:
    batch, steps, states = posterior.shape
    for b in prange(batch):
        alpha = posterior[b]
        scale, row, beta = np.empty(steps), np.empty(states), np.ones(states)
        score = 0.0
        for t in range(steps):
            for j in range(states):
                row[j] = 0 if t else start[j]
            if t:
                for i in range(states):
                    a = alpha[t - 1, i]
                    for j in range(states):
                        row[j] += a * move[i, j]
            seen, total = emit[symbol[b, t]], 0.0
            for j in range(states):
                row[j] *= seen[j]
                total += row[j]
            for j in range(states):
                alpha[t, j] = row[j] / total
            scale[t] = total
            score += np.log(total)
        likelihood[b] = score
        for t in range(steps - 2, -1, -1):
            seen, inverse = emit[symbol[b, t + 1]], 1 / scale[t + 1]
            for j in range(states):
                row[j] = seen[j] * beta[j] * inverse
            for i in range(states):
                total = 0.0
                for j in range(states):
                    total += move[i, j] * row[j]
                beta[i] = total
                alpha[t, i] *= total
    return posterior, likelihood


def case() -> Case:
    batch, steps, states, symbols = 32, 200, 48, 64
    start = np.full(states, 1 / states)
    move = uniform(states, states, dtype=np.float64, low=0.01, high=1) + 10 * np.eye(states)
    emit = uniform(symbols, states, dtype=np.float64, low=0.01, high=1)
    symbol = uniform(batch, steps, dtype=np.int32, low=0, high=symbols)
    posterior, likelihood = np.empty((batch, steps, states)), np.empty(batch)
    alpha, scale = np.empty((steps, batch, states)), np.empty((steps, batch, 1))

    def numpy(start: Array, move: Array, emit: Array, symbol: Array) -> tuple[Array, Array]:
        seen = emit[symbol.T]
        for t in range(steps):
            np.multiply(alpha[t - 1] @ move if t else start, seen[t], out=alpha[t])
            alpha[t].sum(1, keepdims=True, out=scale[t])
            alpha[t] /= scale[t]
        seen /= scale
        beta: Array = np.ones((batch, states))
        posterior[:, -1] = alpha[-1]
        for t in reversed(range(steps - 1)):
            beta = (seen[t + 1] * beta) @ move.T
            np.multiply(alpha[t], beta, out=posterior[:, t])
        return posterior, np.log(scale).sum((0, 2))

    return Case(
        [start, move / move.sum(1, keepdims=True), emit / emit.sum(0), symbol],
        {
            "NumPy": numpy,
            "Numba": lambda start, move, emit, symbol: loops(start, move, emit, symbol, posterior, likelihood),
        },
        tolerance=1e-10,
    )
