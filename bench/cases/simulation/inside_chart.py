import numpy as np
import torch

from cases import Array, Case, uniform


def with_numpy(word: Array, emit: Array, rule: Array) -> Array:
    n, symbols = word.size, emit.shape[0]
    # Charts by first and by last word make the splits of every span plain slices.
    starting, ending = np.empty((2, n, n, symbols))
    starting[:, 0] = ending[:, n - 1] = emit[:, word].T
    flat = rule.reshape(symbols, -1).T
    for span in range(1, n):
        halves = starting[: n - span, :span].transpose(0, 2, 1) @ ending[span:, n - span :]
        starting[: n - span, span] = ending[span:, n - 1 - span] = halves.reshape(n - span, -1) @ flat
    score: Array = np.log(starting[0, n - 1])
    return score


def with_torch(word: Array, emit: Array, rule: Array) -> Array:
    n, symbols = word.size, emit.shape[0]
    starting, ending = torch.empty((2, n, n, symbols), dtype=torch.float64)
    starting[:, 0] = ending[:, n - 1] = torch.from_numpy(emit[:, word].T)
    flat = torch.from_numpy(rule).reshape(symbols, -1).T
    for span in range(1, n):
        halves = torch.bmm(starting[: n - span, :span].transpose(1, 2), ending[span:, n - span :])
        starting[: n - span, span] = ending[span:, n - 1 - span] = halves.reshape(n - span, -1) @ flat
    return np.asarray(torch.log(starting[0, n - 1]))


def case() -> Case:
    symbols, words = 36, 500
    rule = uniform(symbols, symbols, symbols, dtype=np.float64, low=0, high=1) ** 8
    emit = uniform(symbols, words, dtype=np.float64, low=0, high=1) ** 8
    # Each symbol branches half of the time.
    rule /= 2 * rule.sum(axis=(1, 2), keepdims=True)
    emit /= 2 * emit.sum(axis=1, keepdims=True)
    word = uniform(50, dtype=np.int32, low=0, high=words)
    return Case([word, emit, rule], {"numpy": with_numpy, "torch": with_torch}, tolerance=1e-12)
