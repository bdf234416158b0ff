import numpy as np
import torch
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

NEVER = np.float32(-1e30)


@jit
def log_sum(a: np.float32, b: np.float32, c: np.float32) -> np.float32:
    top = max(a, b, c)
    return np.float32(top + np.log(np.exp(a - top) + np.exp(b - top) + np.exp(c - top)))


@parallel_jit
def loops(log_probs: Array, targets: Array, loss: Array) -> Array:
    states = 2 * targets.shape[1] + 1
    for b in prange(len(targets)):
        symbol = np.zeros(states, np.int32)
        for i in range(targets.shape[1]):
            symbol[2 * i + 1] = targets[b, i]
        old, new = np.full(states, NEVER), np.empty(states, np.float32)
        for s in range(2):
            old[s] = log_probs[0, b, symbol[s]]
        for t in range(1, len(log_probs)):
            for s in range(states):
                advance = old[s - 1] if s >= 1 else NEVER
                leap = old[s - 2] if s >= 2 and symbol[s] != symbol[s - 2] else NEVER
                new[s] = log_probs[t, b, symbol[s]] + log_sum(old[s], advance, leap)
            old, new = new, old
        loss[b] = -log_sum(old[states - 1], old[states - 2], NEVER)
    return loss


def case() -> Case:
    frames, batch, classes, length = 150, 16, 32, 40
    log_probs = torch.from_numpy(uniform(frames, batch, classes, low=-3, high=3)).log_softmax(-1).numpy()
    targets = uniform(batch, length, dtype=np.int32, low=1, high=classes)
    lengths = torch.full((batch,), frames), torch.full((batch,), length)
    loss = np.empty(batch, np.float32)
    peers = {
        "PyTorch": lambda log_probs, targets: torch.nn.functional.ctc_loss(
            torch.from_numpy(log_probs), torch.from_numpy(targets), *lengths, reduction="none"
        ),
        "Numba": lambda log_probs, targets: loops(log_probs, targets, loss),
    }
    return Case([log_probs, targets], peers)
