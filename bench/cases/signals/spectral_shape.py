import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def describe(magnitude: Array, hertz: Array, logs: Array) -> tuple[Array, Array, Array, Array, Array]:
    frames, bins = magnitude.shape
    out = np.empty((5, frames), np.float32)
    zero, tiny = np.float32(0), np.float32(1e-10)
    for t in numba.prange(frames):
        row, before = magnitude[t], magnitude[max(int(t) - 1, 0)]
        total, moment, power, log_power, growth = 0.0, zero, zero, zero, zero
        for f in range(bins):
            total += row[f]
            moment += hertz[f] * row[f]
            power += max(row[f] * row[f], tiny)
            log_power += logs[t, f]
            rise = max(row[f] - before[f], zero)
            growth += rise * rise
        centroid, variance = np.float32(moment / total), zero
        for f in range(bins):
            variance += (hertz[f] - centroid) * (hertz[f] - centroid) * row[f]
        edge, below = 0, np.float64(row[0])
        while below < 0.85 * total and edge < bins - 1:
            edge += 1
            below += row[edge]
        out[0, t], out[1, t] = centroid, np.sqrt(variance / total)
        out[2, t], out[3, t], out[4, t] = np.exp(2 * log_power / bins) * bins / power, np.sqrt(growth), hertz[edge]
    return out[0], out[1], out[2], out[3], out[4]


def with_numpy_and_numba(magnitude: Array, hertz: Array) -> tuple[Array, Array, Array, Array, Array]:
    # NumPy's logarithm is vectorized, and Numba's is not.
    logs = np.maximum(magnitude, np.float32(1e-5))
    return describe(magnitude, hertz, np.log(logs, out=logs))


def case() -> Case:
    hertz = np.linspace(0, 11025, 1025, dtype=np.float32)
    magnitude = uniform(2584, 1025, low=0, high=1) / (1 + hertz / uniform(2584, 1, low=200, high=3000))
    return Case([magnitude, hertz], {"NumPy and Numba": with_numpy_and_numba})
