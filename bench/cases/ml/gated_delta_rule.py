import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(q: Array, k: Array, v: Array, decay: Array, beta: Array, o: Array) -> Array:
    heads, steps, keys = q.shape
    values = v.shape[2]
    for h in prange(heads):
        state = np.zeros((keys, values), np.float32)
        correction = np.empty(values, np.float32)
        for t in range(steps):
            keep, rate = decay[h, t], beta[h, t]
            correction[:] = 0
            for i in range(keys):
                key = k[h, t, i]
                for j in range(values):
                    correction[j] += key * state[i, j]
            for j in range(values):
                correction[j] = rate * (v[h, t, j] - keep * correction[j])
                o[h, t, j] = 0
            for i in range(keys):
                key, query = k[h, t, i], q[h, t, i]
                for j in range(values):
                    cell = keep * state[i, j] + key * correction[j]
                    state[i, j] = cell
                    o[h, t, j] += query * cell
    return o


def with_torch(*arrays: Array) -> torch.Tensor:
    q, k, v, decay, beta, o = map(torch.from_numpy, arrays)
    state = torch.zeros(q.shape[0], q.shape[2], v.shape[2])
    for t in range(q.shape[1]):
        state *= decay[:, t, None, None]
        correction = torch.baddbmm(v[:, t, None], k[:, t, None], state, alpha=-1).mul_(beta[:, t, None, None])
        state.addcmul_(k[:, t, :, None], correction)
        o[:, t, None] = torch.bmm(q[:, t, None], state)
    return o


def case() -> Case:
    q, k, v = (uniform(16, 128, 128, seed=seed) for seed in range(3))
    k /= np.linalg.norm(k, axis=2, keepdims=True)
    o = np.empty_like(v)
    peers = {
        "PyTorch": lambda q, k, v, decay, beta: with_torch(q, k, v, decay, beta, o),
        "Numba": lambda q, k, v, decay, beta: loops(q, k, v, decay, beta, o),
    }
    return Case([q, k, v, uniform(16, 128, low=0.9, high=1), uniform(16, 128, low=0, high=1, seed=1)], peers)
