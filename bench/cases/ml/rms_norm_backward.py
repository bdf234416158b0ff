import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, weight: Array, rstd: Array, parts: Array, dx: Array, dw: Array) -> tuple[Array, Array]:
    tokens, width = x.shape
    chunks = len(parts)
    for c in prange(chunks):
        part = parts[c]
        part[:] = 0
        for t in range(c * tokens // chunks, (c + 1) * tokens // chunks):
            r = rstd[t]
            along = np.float32(0)
            for d in range(width):
                term = dy[t, d] * x[t, d] * r
                along += term * weight[d]
                part[d] += term
            along *= r / np.float32(width)
            for d in range(width):
                dx[t, d] = r * (dy[t, d] * weight[d] - x[t, d] * along)
    dw[:] = 0
    for c in range(chunks):
        for d in range(width):
            dw[d] += parts[c, d]
    return dx, dw


def case() -> Case:
    tokens, width = 1024, 4096
    x = uniform(tokens, width, low=-2, high=2)
    rstd = (1 / np.sqrt((x * x).mean(1) + 1e-6)).astype(np.float32)
    parts, dx, dw = np.empty((8, width), np.float32), np.empty_like(x), np.empty(width, np.float32)
    return Case(
        [uniform(tokens, width, seed=1), x, uniform(width, low=0.5, high=1.5), rstd],
        {"Numba": lambda dy, x, weight, rstd: loops(dy, x, weight, rstd, parts, dx, dw)},
    )
