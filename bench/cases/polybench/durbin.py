import numpy as np
from scipy.linalg import solve_toeplitz

from cases import Array, Case, jit


@jit
def loops(r: Array, y: Array, mirror: Array) -> Array:
    """The end of the mirror holds y backwards, so that every loop runs forwards."""
    n = len(r)
    alpha, beta = -r[0], 1.0
    y[0] = mirror[n - 1] = alpha
    for k in range(1, n):
        back = mirror[n - k :]
        beta *= 1 - alpha * alpha
        total = 0.0
        for i in range(k):
            total += r[i] * back[i]
        alpha = -(r[k] + total) / beta
        for i in range(k):
            ahead, behind = y[i], back[i]
            y[i] = ahead + alpha * behind
            back[i] = behind + alpha * ahead
        y[k] = mirror[n - 1 - k] = alpha
    return y


def case() -> Case:
    n = 3000
    y, mirror = np.empty(n), np.empty(n)
    peers = {
        "SciPy": lambda r: solve_toeplitz(np.append(1.0, r[:-1]), -r, check_finite=False),
        "Numba": lambda r: loops(r, y, mirror),
    }
    return Case([1 / np.arange(2.0, n + 2)], peers, tolerance=1e-9)
