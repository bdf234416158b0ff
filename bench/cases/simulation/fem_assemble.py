import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def serial(node: Array, triangle: Array, slot: Array, value: Array) -> Array:
    for e in range(len(triangle)):
        i, j, k = np.uint32(triangle[e, 0]), np.uint32(triangle[e, 1]), np.uint32(triangle[e, 2])
        ex = (node[k, 0] - node[j, 0], node[i, 0] - node[k, 0], node[j, 0] - node[i, 0])
        ey = (node[k, 1] - node[j, 1], node[i, 1] - node[k, 1], node[j, 1] - node[i, 1])
        scale = 0.5 / abs(ex[0] * ey[1] - ey[0] * ex[1])
        for a in range(3):
            for b in range(3):
                value[np.uint32(slot[e, a, b])] += scale * (ex[a] * ex[b] + ey[a] * ey[b])
    return value


@parallel_jit
def private_values(node: Array, triangle: Array, slot: Array, value: Array, spare: Array) -> Array:
    for t in prange(2):
        start, end = t * len(triangle) // 2, (t + 1) * len(triangle) // 2
        serial(node, triangle[start:end], slot[start:end], value if t == 0 else spare)
    for z in prange(len(value)):
        value[z] += spare[z]
        spare[z] = 0
    return value


def case() -> Case:
    side = 301
    n = side * side
    node = np.ascontiguousarray(np.indices((side, side)).reshape(2, n).T + 0.2 * uniform(n, 2, dtype=np.float64))
    first = np.arange(n).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangle = (first + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    entries, slot = np.unique((triangle[:, :, None] * n + triangle[:, None, :]).ravel(), return_inverse=True)
    spare = np.zeros(len(entries))
    peers = {
        "Numba": serial,
        "Numba, private values": lambda node, triangle, slot, value: private_values(node, triangle, slot, value, spare),
    }
    arguments = [node, triangle.astype(np.int32), slot.astype(np.int32).reshape(-1, 3, 3), np.zeros(len(entries))]
    return Case(arguments, peers, 1e-10)
