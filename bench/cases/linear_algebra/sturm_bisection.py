import numpy as np
from numba import prange
from scipy.linalg import lapack

from cases import Array, Case, parallel_jit, uniform

HALVINGS = 40
TINY = 1e-290


@parallel_jit
def loops(d: Array, e: Array, w: Array) -> Array:
    radius = 2 * np.abs(e).max()
    lowest, highest = d.min() - radius, d.max() + radius
    for k in prange(len(w)):
        lo, hi = lowest, highest
        for _ in range(HALVINGS):
            mid = 0.5 * (lo + hi)
            q = d[0] - mid
            q = -TINY if abs(q) < TINY else q
            below = int(q < 0)
            for i in range(1, len(d)):
                q = d[i] - mid - e[i - 1] * e[i - 1] / q
                q = -TINY if abs(q) < TINY else q
                if q < 0:
                    below += 1
            if below > k:
                hi = mid
            else:
                lo = mid
        w[k] = 0.5 * (lo + hi)
    return w


def case() -> Case:
    n, wanted = 500, 48
    w = np.empty(wanted)
    width = 6 / 2**HALVINGS
    peers = {
        "SciPy": lambda d, e, k: lapack.dstebz(d, e, 2, 0.0, 0.0, 1, k, width, "E")[1][:k],
        "Numba": lambda d, e, k: loops(d, e, w),
    }
    return Case([uniform(n, dtype=np.float64), uniform(n - 1, dtype=np.float64), wanted], peers, tolerance=1e-10)
