import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(samples: int, cloud: Array) -> Array:
    batch, _, points = cloud.shape
    picked = np.empty((batch, samples), np.int32)
    for b in numba.prange(batch):
        x, y, z = cloud[b, 0], cloud[b, 1], cloud[b, 2]
        nearest = np.full(points, 1e30, np.float32)
        # Floats that are not negative order as their bits do, and integer extremes vectorize.
        bits = nearest.view(np.int32)
        latest = 0
        for s in range(samples):
            picked[b, s] = latest
            px, py, pz = x[latest], y[latest], z[latest]
            for n in range(points):
                dx, dy, dz = x[n] - px, y[n] - py, z[n] - pz
                nearest[n] = min(nearest[n], dx * dx + dy * dy + dz * dz)
            top = np.int32(0)
            for n in range(points):
                top = max(top, bits[n])
            first = np.int32(points)
            for n in range(points):
                first = min(first, np.int32(n) if bits[n] == top else np.int32(points))
            latest = int(first)
    return picked


def case() -> Case:
    # On a grid of 1/1024 every squared distance is exact, so rounding cannot change which point wins.
    cloud = uniform(8, 3, 4096, dtype=np.int32, low=-1024, high=1024).astype(np.float32) / np.float32(1024)
    return Case([512, cloud], {"numba": with_numba}, tolerance=0)
