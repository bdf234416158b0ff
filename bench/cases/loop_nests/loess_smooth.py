"""One robust pass over an unsorted scatter, with the usual span of three quarters."""

import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(x: Array, y: Array, robustness: Array, target: Array, bandwidth: Array) -> tuple[Array, Array]:
    fit, slope = np.empty_like(target), np.empty_like(target)
    for m in numba.prange(len(target)):
        centre, inverse = target[m], 1 / bandwidth[m]
        s0, s1, s2, t0, t1 = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(x)):
            d = x[i] - centre
            u = abs(d) * inverse
            v = max(1 - u * u * u, 0.0)
            w = robustness[i] * v * v * v
            s0 += w
            s1 += w * d
            s2 += w * d * d
            t0 += w * y[i]
            t1 += w * d * y[i]
        slope[m] = (s0 * t1 - s1 * t0) / (s0 * s2 - s1 * s1)
        fit[m] = (t0 - slope[m] * s1) / s0
    return fit, slope


def case() -> Case:
    x = uniform(8000, dtype=np.float64, low=0, high=10)
    y = np.sin(x / 2) + uniform(8000, dtype=np.float64, seed=1)
    robustness = uniform(8000, dtype=np.float64, low=0.2, seed=2)
    target = np.linspace(0, 10, 1000)
    bandwidth = np.array([np.quantile(abs(x - centre), 0.75) for centre in target])
    return Case([x, y, robustness, target, bandwidth], {"numba": with_numba}, tolerance=1e-9)
