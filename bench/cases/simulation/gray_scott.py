from typing import Any

import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def react(u: float, v: float, around_u: float, around_v: float, feed: np.float32, kill: np.float32) -> tuple[Any, Any]:
    reaction = u * v * v
    u2 = u + np.float32(0.16) * (around_u - np.float32(4) * u) - reaction + feed * (np.float32(1) - u)
    v2 = v + np.float32(0.08) * (around_v - np.float32(4) * v) + reaction - (feed + kill) * v
    return u2, v2


@parallel_jit
def loops(u: Array, v: Array, feed: float, kill: float, u2: Array, v2: Array) -> tuple[Array, Array]:
    h, w = u.shape
    f, k = np.float32(feed), np.float32(kill)
    for row in prange(h):
        y = np.int64(row)
        up, down = y - 1 if y > 0 else y, y + 1 if y + 1 < h else y
        for x in range(w - 2):
            around_u = u[up, x + 1] + u[down, x + 1] + u[y, x] + u[y, x + 2]
            around_v = v[up, x + 1] + v[down, x + 1] + v[y, x] + v[y, x + 2]
            u2[y, x + 1], v2[y, x + 1] = react(u[y, x + 1], v[y, x + 1], around_u, around_v, f, k)
        for edge, inner in ((0, 1), (w - 1, w - 2)):
            around_u = u[up, edge] + u[down, edge] + u[y, edge] + u[y, inner]
            around_v = v[up, edge] + v[down, edge] + v[y, edge] + v[y, inner]
            u2[y, edge], v2[y, edge] = react(u[y, edge], v[y, edge], around_u, around_v, f, k)
    return u2, v2


def case() -> Case:
    u, v = uniform(1080, 1920, low=0.3), uniform(1080, 1920, low=0.05, high=0.4, seed=1)
    u2, v2 = np.empty_like(u), np.empty_like(v)
    return Case([u, v, 0.035, 0.06], {"Numba": lambda u, v, feed, kill: loops(u, v, feed, kill, u2, v2)})
