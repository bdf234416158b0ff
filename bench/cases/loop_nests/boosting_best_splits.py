import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def histograms(
    binned: Array, gradient: Array, hessian: Array, samples: Array, penalty: float, least_hessian: float
) -> tuple[Array, Array]:
    features = binned.shape[1]
    # Each thread has histograms of its own, with both sums of a bin in one cache line.
    sums = np.zeros((2, features, 256, 2))
    for half in numba.prange(2):
        own = sums[half]
        for s in range(half * len(samples) // 2, (half + 1) * len(samples) // 2):
            n = samples[s]
            row, g, h = binned[n], np.float64(gradient[n]), np.float64(hessian[n])
            for f in range(features):
                at = row[f]
                own[f, at, 0] += g
                own[f, at, 1] += h
    split, gain = np.empty(features, np.int64), np.empty(features)
    for f in numba.prange(features):
        all_g, all_h = 0.0, 0.0
        for b in range(256):
            all_g += sums[0, f, b, 0] + sums[1, f, b, 0]
            all_h += sums[0, f, b, 1] + sums[1, f, b, 1]
        left_g, left_h, best, best_bin = 0.0, 0.0, -1.0, 0
        for b in range(255):
            left_g += sums[0, f, b, 0] + sums[1, f, b, 0]
            left_h += sums[0, f, b, 1] + sums[1, f, b, 1]
            if min(left_h, all_h - left_h) >= least_hessian:
                score = left_g**2 / (left_h + penalty) + (all_g - left_g) ** 2 / (all_h - left_h + penalty)
                if score > best:
                    best, best_bin = score, b
        split[f] = best_bin
        gain[f] = best - all_g**2 / (all_h + penalty)
    return split, gain


def case() -> Case:
    count, features = 400_000, 28
    binned = uniform(count, features, dtype=np.uint8, low=0, high=256)
    # Logistic loss, with labels that follow the first features.
    label = binned[:, :6].mean(axis=1) / 255 > uniform(count, low=0.2, high=0.8)
    predicted = uniform(count, low=0.3, high=0.7, seed=1)
    samples = np.flatnonzero(uniform(count, seed=2) > 0.2).astype(np.int32)
    gradient, hessian = predicted - label.astype(np.float32), predicted * (1 - predicted)
    return Case([binned, gradient, hessian, samples, 1.0, 20.0], {"numba": histograms}, tolerance=1e-9)
