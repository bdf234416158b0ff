import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(boxes: Array, c: Array, out: Array) -> Array:
    k = c.shape[0]
    for b in prange(boxes.shape[0]):
        once = np.dot(boxes[b].reshape(k, k * k).T, c)
        twice = np.dot(once.reshape(k, k * k).T, c)
        np.dot(twice.reshape(k, k * k).T, c, out[b].reshape(k * k, k))
    return out


def case() -> Case:
    count, k = 128, 20
    out = np.empty((count, k, k, k))
    scratch = np.empty_like(out)

    def products(boxes: Array, c: Array) -> Array:
        for source, target in ((boxes, out), (out, scratch), (scratch, out)):
            np.matmul(source.reshape(count, k, k * k).transpose(0, 2, 1), c, out=target.reshape(count, k * k, k))
        return out

    peers = {"NumPy": products, "Numba": lambda boxes, c: loops(boxes, c, out)}
    return Case([uniform(count, k, k, k, dtype=np.float64), uniform(k, k, dtype=np.float64)], peers, tolerance=1e-10)
