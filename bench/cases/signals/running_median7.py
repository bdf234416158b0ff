import numpy as np
import scipy.ndimage
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def median(w: Array, i: int) -> np.float32:
    """A selection network on the seven samples from w[i]."""
    a, b, c, d, e, f, g = w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4], w[i + 5], w[i + 6]
    a, f = min(a, f), max(a, f)
    a, d = min(a, d), max(a, d)
    b, g = min(b, g), max(b, g)
    c, e = min(c, e), max(c, e)
    b = max(a, b)
    d, f = min(d, f), max(d, f)
    c, g = min(c, g), max(c, g)
    d = min(max(c, d), g)
    e = min(e, f)
    b, e = min(b, e), max(b, e)
    return np.float32(min(max(b, d), e))


@parallel_jit
def loops(x: Array, y: Array) -> Array:
    n = len(x)
    for i in prange(n - 6):
        y[i + 3] = median(x, i)
    w = np.empty(7, np.float32)
    for edge in range(6):
        middle = edge if edge < 3 else n - 6 + edge
        for k in range(7):
            w[k] = x[min(max(middle + k - 3, 0), n - 1)]
        y[middle] = median(w, 0)
    return y


def case() -> Case:
    y = np.empty(960000, np.float32)
    peers = {
        "Numba": lambda x: loops(x, y),
        "SciPy": lambda x: scipy.ndimage.median_filter(x, 7, output=y, mode="nearest"),
    }
    return Case([uniform(960000)], peers, tolerance=0)
