import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(x: Array, wanted: Array, taps: int, forget: float, prior: float) -> tuple[Array, Array]:
    channels, length = x.shape
    weights, error = np.empty((channels, taps)), np.empty((channels, length))
    for c in numba.prange(channels):
        p, w, g = np.eye(taps) * prior, np.zeros(taps), np.empty(taps)
        # Reversed once, so that each regressor is a dense slice.
        history = np.zeros(length + taps)
        history[:length] = x[c, ::-1]
        growth = 1 / forget
        for n in range(length):
            u = history[length - 1 - n :]
            for i in range(taps):
                total = 0.0
                for j in range(taps):
                    total += p[i, j] * u[j]
                g[i] = total
            norm, miss = forget, wanted[c, n]
            for i in range(taps):
                norm += u[i] * g[i]
                miss -= w[i] * u[i]
            error[c, n] = miss
            for i in range(taps):
                gain = g[i] / norm
                w[i] += miss * gain
                for j in range(taps):
                    p[i, j] = (p[i, j] - gain * g[j]) * growth
        weights[c] = w
    return weights, error


def case() -> Case:
    x = uniform(8, 2000, dtype=np.float64)
    paths = uniform(8, 32, dtype=np.float64) * 0.9 ** np.arange(32)
    echo = np.stack([np.convolve(row, path)[: row.size] for row, path in zip(x, paths, strict=True)])
    wanted = echo + 0.01 * uniform(8, 2000, dtype=np.float64, seed=1)
    return Case([x, wanted, 32, 0.999, 100.0], {"numba": with_numba}, tolerance=1e-7)
