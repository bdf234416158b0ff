import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

PARTS = 2
BAND = 256


@parallel_jit
def with_numba(window: int, series: Array) -> Array:
    count, nearest = len(series) - window + 1, window // 4
    mean, scale, first = np.empty(count), np.empty(count), np.empty(count)
    head = series[:window] - series[:window].mean()
    for i in numba.prange(count):
        piece = series[i : i + window]
        total, energy, product = 0.0, 0.0, 0.0
        for t in range(window):
            total += piece[t]
        centre = total / window
        for t in range(window):
            energy += (piece[t] - centre) ** 2
            product += (piece[t] - centre) * head[t]
        mean[i], scale[i], first[i] = centre, 1 / np.sqrt(energy), product
    df, dg = np.zeros(count), np.zeros(count)
    for i in range(1, count):
        df[i] = (series[i + window - 1] - series[i - 1]) / 2
        dg[i] = series[i + window - 1] - mean[i] + series[i - 1] - mean[i - 1]
    # The best match is positive, and positive floats order as their bits do; integer maxima vectorize.
    best = np.zeros((PARTS, count), np.int64)
    for part in numba.prange(PARTS):
        correlation = np.empty(BAND)
        bits = correlation.view(np.int64)
        # A band of diagonals advances together, and the threads take alternate bands.
        for lag in range(nearest + part * BAND, count, PARTS * BAND):
            covariance = first[lag : lag + BAND]
            for i in range(count - lag):
                j, width = i + lag, min(BAND, count - lag - i)
                f, g, s = df[i], dg[i], scale[i]
                fs, gs, ss, others = df[j:], dg[j:], scale[j:], best[part, j:]
                for k in range(width):
                    covariance[k] += f * gs[k] + fs[k] * g
                    correlation[k] = covariance[k] * s * ss[k]
                top = best[part, i]
                for k in range(width):
                    top = max(top, bits[k])
                    others[k] = max(others[k], bits[k])
                best[part, i] = top
    matches = np.maximum(best[0], best[1]).view(np.float64)
    profile: Array = np.sqrt(2 * window * np.maximum(1 - matches, 0))
    return profile


def case() -> Case:
    length = 6000
    series = np.sin(np.arange(length) / 17) + 0.1 * np.cumsum(uniform(length, dtype=np.float64))
    return Case([100, series], {"numba": with_numba}, tolerance=1e-8)
