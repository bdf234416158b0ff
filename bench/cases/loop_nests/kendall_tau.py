import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, agree: Array, tau: Array) -> Array:
    v, n = x.shape
    for turn in prange(v):
        # Short and long rows of the triangle alternate, to balance the threads.
        a = v - 1 - turn // 2 if turn % 2 else turn // 2
        row = x[np.int64(a)]
        for b in range(np.int64(a) + 1):
            total = np.int32(0)
            for i in range(n):
                for j in range(i):
                    first = np.int32(row[i] > row[j]) - np.int32(row[i] < row[j])
                    second = np.int32(x[b, i] > x[b, j]) - np.int32(x[b, i] < x[b, j])
                    total = np.int32(total + first * second)
            agree[np.int64(a), b] = total
    for p in range(v):
        for q in range(p + 1):
            tau[p, q] = tau[q, p] = agree[p, q] / np.sqrt(float(agree[p, p]) * agree[q, q])
    return tau


def case() -> Case:
    v, n = 40, 250
    agree, tau = np.empty((v, v), np.int32), np.empty((v, v), np.float32)
    signs = np.empty((v, n // 2, n), np.float32)

    def gram(x: Array) -> Array:
        # Cyclic shifts by up to half the length meet each pair once, but the last meets its pairs twice.
        shifted = np.lib.stride_tricks.sliding_window_view(np.hstack([x, x]), n, axis=1)[:, 1 : n // 2 + 1]
        np.subtract(shifted, x[:, None], out=signs)
        np.sign(signs, out=signs)
        signs[:, -1, n // 2 :] = 0
        flat = signs.reshape(v, -1)
        counts = flat @ flat.T
        root = np.sqrt(counts.diagonal())
        np.divide(counts, np.outer(root, root), out=tau)
        return tau

    peers = {"NumPy": gram, "Numba": lambda x: loops(x, agree, tau)}
    return Case([(uniform(v, n) + uniform(1, n)).round(2)], peers)
