import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def update(frame: Array, weight: Array, mean: Array, variance: Array, rate: float) -> tuple[Array, Array, Array, Array]:
    height, width, components = weight.shape
    mask = np.empty((height, width), np.uint8)
    gain, keep, zero = np.float32(rate), np.float32(1 - rate), np.float32(0)
    for y in numba.prange(height):
        for x in range(width):
            best, best_weight, best_distance = -1, zero, zero
            for k in range(components):
                distance = zero
                for c in range(3):
                    d = np.float32(frame[y, x, c]) - mean[y, x, k, c]
                    distance += d * d
                if distance < np.float32(9) * variance[y, x, k] and weight[y, x, k] > best_weight:
                    best, best_weight, best_distance = k, weight[y, x, k], distance
            heavier = zero
            for k in range(components):
                w = weight[y, x, k]
                heavier += w if w > best_weight else zero
                weight[y, x, k] = w * keep
            mask[y, x] = 0 if best >= 0 and heavier < np.float32(0.7) else 255
            if best >= 0:
                weight[y, x, best] += gain
                step = gain / weight[y, x, best]
                for c in range(3):
                    mean[y, x, best, c] += step * (np.float32(frame[y, x, c]) - mean[y, x, best, c])
                old = variance[y, x, best]
                variance[y, x, best] = max(old + step * (best_distance - old), np.float32(4))
            else:
                lightest = 0
                for k in range(1, components):
                    if weight[y, x, k] < weight[y, x, lightest]:
                        lightest = k
                weight[y, x, lightest] = gain
                for c in range(3):
                    mean[y, x, lightest, c] = frame[y, x, c]
                variance[y, x, lightest] = 225
                total = zero
                for k in range(components):
                    total += weight[y, x, k]
                for k in range(components):
                    weight[y, x, k] /= total
    return weight, mean, variance, mask


def case() -> Case:
    height, width, components = 360, 640, 4
    # The model lies on a coarse grid, so that no decision hangs on rounding.
    mean = np.round(4 * uniform(height, width, components, 3, low=20, high=235)) / 4
    variance = np.round(uniform(height, width, components, low=16, high=64))
    shares = uniform(height, width, components, low=0.2, high=1, seed=1) / np.arange(1, components + 1) ** 2
    weight = (np.round(4096 * shares / shares.sum(axis=2, keepdims=True)) / 4096).astype(np.float32)
    # A still scene with sensor noise, and one object in front of it.
    frame = (mean[:, :, 0] + uniform(height, width, 3, low=-8, high=8)).astype(np.uint8)
    frame[100:260, 200:380] = uniform(160, 180, 3, dtype=np.uint8, low=0, high=256)
    return Case([frame, weight, mean, variance, 1 / 64], {"numba": update}, restores=True)
