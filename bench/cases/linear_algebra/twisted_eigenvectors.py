import numba
import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from cases import Array, Case, jit, parallel_jit, uniform

GROUP = 16


@jit
def solve_group(d: Array, e: Array, w: Array, vectors: Array) -> None:
    n, count = d.size, w.size
    lower, upper, gamma = np.empty((n, count)), np.empty((n, count)), np.empty((n, count))
    # Several shifts advance together to hide the latency of the divisions.
    pivot = d[0] - w
    for i in range(n - 1):
        off, following = e[i], d[i + 1]
        for k in range(count):
            gamma[i, k] = pivot[k]
            lower[i, k] = -off / pivot[k]
            pivot[k] = following - w[k] + off * lower[i, k]
    least = np.abs(pivot)
    twist = np.full(count, n - 1)
    pivot = d[n - 1] - w
    for i in range(n - 2, -1, -1):
        off, diagonal = e[i], d[i]
        for k in range(count):
            ratio = -off / pivot[k]
            upper[i + 1, k] = ratio
            pivot[k] = diagonal - w[k] + off * ratio
            size = abs(gamma[i, k] + off * ratio)
            twist[k] = i if size <= least[k] else twist[k]
            least[k] = min(size, least[k])
    for k in range(count):
        z = vectors[k]
        z[twist[k]] = total = value = 1.0
        for i in range(twist[k] - 1, -1, -1):
            value *= lower[i, k]
            z[i] = value
            total += value * value
        value = 1.0
        for i in range(twist[k] + 1, n):
            value *= upper[i, k]
            z[i] = value
            total += value * value
        scale = (-1 if z[0] < 0 else 1) / np.sqrt(total)
        for i in range(n):
            z[i] *= scale


@parallel_jit
def twisted(d: Array, e: Array, w: Array) -> Array:
    vectors = np.empty((w.size, d.size))
    for group in numba.prange((w.size + GROUP - 1) // GROUP):
        first = group * GROUP
        solve_group(d, e, w[first : first + GROUP], vectors[first : first + GROUP])
    return vectors


def case() -> Case:
    n = 1000
    # A weakly disordered chain: its states are spread out, so that no component underflows.
    d = uniform(n, dtype=np.float64, low=1.95, high=2.05)
    e = uniform(n - 1, dtype=np.float64, low=-1.02, high=-0.98)
    w = eigvalsh_tridiagonal(d, e)[200:800].copy()
    return Case([d, e, w], {"numba": twisted}, tolerance=1e-7)
