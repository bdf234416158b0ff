import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def rotate(x: Array, y: Array) -> None:
    xx = yy = xy = 0.0
    for k in range(x.size):
        xx += x[k] * x[k]
        yy += y[k] * y[k]
        xy += x[k] * y[k]
    if abs(xy) > 1e-14 * np.sqrt(xx * yy):
        zeta = (yy - xx) / (2 * xy)
        root = np.sqrt(1 + zeta * zeta)
        t = 1 / (zeta - root if zeta < 0 else zeta + root)
        c = 1 / np.sqrt(1 + t * t)
        s = c * t
        for k in range(x.size):
            x[k], y[k] = c * x[k] - s * y[k], s * x[k] + c * y[k]


@jit
def lengths(w: Array) -> Array:
    sigma = np.empty(w.shape[0])
    for p in range(w.shape[0]):
        total = 0.0
        for k in range(w.shape[1]):
            total += w[p, k] * w[p, k]
        sigma[p] = np.sqrt(total)
    return sigma


@jit
def cyclic(sweeps: int, w: Array) -> tuple[Array, Array]:
    n = w.shape[0]
    for _ in range(sweeps):
        for p in range(n):
            for q in range(p + 1, n):
                rotate(w[p], w[q])
    return w, lengths(w)


@parallel_jit
def by_diagonals(sweeps: int, w: Array) -> tuple[Array, Array]:
    n = w.shape[0]
    for _ in range(sweeps):
        # Pairs with the same p + q share no row, and this order gives the cyclic result.
        for total in range(1, 2 * n - 2):
            for p in numba.prange(max(0, total - n + 1), (total + 1) // 2):
                rotate(w[p], w[total - np.int64(p)])
    return w, lengths(w)


def case() -> Case:
    peers = {"numba": cyclic, "numba_parallel": by_diagonals}
    return Case([8, uniform(56, 900, dtype=np.float64)], peers, tolerance=1e-7, restores=True)
