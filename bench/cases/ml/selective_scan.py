from functools import partial

import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(u: Array, step: Array, a: Array, b: Array, c: Array, skip: Array, gate: Array, y: Array) -> Array:
    for d in prange(a.shape[0]):
        state = np.zeros(a.shape[1], np.float32)
        for t in range(u.shape[0]):
            dt, x, z = step[t, d], u[t, d], gate[t, d]
            total = skip[d] * x
            for n in range(a.shape[1]):
                state[n] = np.exp(dt * a[d, n]) * state[n] + dt * x * b[t, n]
                total += state[n] * c[t, n]
            y[t, d] = total * z / (np.float32(1) + np.exp(-z))
    return y


def case() -> Case:
    tokens, channels, states = 64, 1536, 16
    y = np.empty((tokens, channels), np.float32)
    state, decay = torch.empty(states, channels), torch.empty(states, channels)

    def pytorch(*arrays: Array) -> torch.Tensor:
        u, step, a, b, c, skip, gate = map(torch.from_numpy, arrays)
        out, rates, drive = torch.from_numpy(y), a.T.contiguous(), step * u
        state.zero_()
        for t in range(tokens):
            state.mul_(torch.mul(rates, step[t], out=decay).exp_()).addcmul_(b[t, :, None], drive[t])
            torch.mm(c[t : t + 1], state, out=out[t : t + 1])
        return out.addcmul_(u, skip).mul_(torch.nn.functional.silu(gate))

    arguments = [
        uniform(tokens, channels),
        uniform(tokens, channels, low=0.001, high=0.1, seed=1),
        uniform(channels, states, low=-16, high=-1),
        uniform(tokens, states),
        uniform(tokens, states, seed=1),
        uniform(channels),
        uniform(tokens, channels, low=-3, high=3, seed=2),
    ]
    return Case(arguments, {"PyTorch": pytorch, "Numba": partial(loops, y=y)})
