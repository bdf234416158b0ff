import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(q: Array, k: Array, k_scale: Array, v: Array, v_scale: Array, o: Array) -> Array:
    batch, heads, group, depth = q.shape
    tokens = k.shape[2]
    scale = np.float32(1 / np.sqrt(depth))
    for pair in prange(batch * heads):
        b, h = np.int64(pair) // heads, np.int64(pair) % heads
        score = np.empty(tokens, np.float32)
        mixed = np.empty(depth, np.float32)
        for g in range(group):
            peak = np.float32(-1e30)
            for t in range(tokens):
                dot = np.float32(0)
                for d in range(depth):
                    dot += q[b, h, g, d] * np.float32(k[b, h, t, d])
                score[t] = dot * k_scale[b, h, t] * scale
                peak = max(peak, score[t])
            total = np.float32(0)
            mixed[:] = 0
            for t in range(tokens):
                weight = np.exp(score[t] - peak)
                total += weight
                weight *= v_scale[b, h, t]
                for d in range(depth):
                    mixed[d] += weight * np.float32(v[b, h, t, d])
            for d in range(depth):
                o[b, h, g, d] = mixed[d] / total
    return o


def case() -> Case:
    batch, heads, group, tokens, depth = 2, 8, 4, 2048, 128
    q = uniform(batch, heads, group, depth, low=-2, high=2)
    o = np.empty_like(q)
    arguments = [
        q,
        uniform(batch, heads, tokens, depth, dtype=np.int8, low=-127, high=128),
        uniform(batch, heads, tokens, low=0.01, high=0.03),
        uniform(batch, heads, tokens, depth, dtype=np.int8, low=-127, high=128, seed=1),
        uniform(batch, heads, tokens, low=0.01, high=0.03, seed=1),
    ]
    return Case(arguments, {"Numba": lambda q, k, k_scale, v, v_scale: loops(q, k, k_scale, v, v_scale, o)})
