import numba
import numpy as np
import torch

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def tanh(value: np.float32) -> np.float32:
    # A call to libm would keep the loop scalar. This Padé approximant is within 1e-5.
    f = np.float32
    x = np.minimum(np.maximum(value, f(-6.3)), f(6.3))
    s = x * x
    above = f(34459425) + s * (f(4729725) + s * (f(135135) + s * (f(990) + s)))
    below = f(34459425) + s * (f(16216200) + s * (f(945945) + s * (f(13860) + s * f(45))))
    return f(x * above / below)


@parallel_jit
def with_numba(query: Array, key: Array, v: Array, dscore: Array) -> tuple[Array, Array, Array]:
    batch, targets, sources = dscore.shape
    width = len(v)
    dquery, dkey = np.zeros_like(query), np.zeros_like(key)
    dv = np.zeros((batch, width), np.float32)
    for b in numba.prange(batch):
        for t in range(targets):
            for s in range(sources):
                g = dscore[b, t, s]
                for h in range(width):
                    hidden = tanh(query[b, t, h] + key[b, s, h])
                    slope = g * v[h] * (np.float32(1) - hidden * hidden)
                    dquery[b, t, h] += slope
                    dkey[b, s, h] += slope
                    dv[b, h] += g * hidden
    return dquery, dkey, dv.sum(axis=0)


def with_torch(query: Array, key: Array, v: Array, dscore: Array) -> tuple[Array, Array, Array]:
    q, k, weights, g = map(torch.from_numpy, (query, key, v, dscore))
    hidden = (q[:, :, None] + k[:, None]).tanh_()
    dv = g.view(-1) @ hidden.view(-1, len(v))
    slope = torch.ops.aten.tanh_backward(g[..., None].expand_as(hidden), hidden)
    return (slope.sum(2) * weights).numpy(), (slope.sum(1) * weights).numpy(), dv.numpy()


def case() -> Case:
    batch, targets, sources, width = 16, 28, 35, 256
    arguments = [
        uniform(batch, targets, width, low=-1.5, high=1.5),
        uniform(batch, sources, width, low=-1.5, high=1.5),
        uniform(width),
        uniform(batch, targets, sources),
    ]
    return Case(arguments, {"numba": with_numba, "torch": with_torch})
