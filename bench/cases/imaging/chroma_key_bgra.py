import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

F = np.float32


@parallel_jit
def key(rows: Array, key_cb: np.float32, key_cr: np.float32, inner: np.float32, slope: np.float32) -> Array:
    height, width = rows.shape[0], rows.shape[1] // 3
    out = np.empty((height, 4 * width), np.uint8)
    half = F(0.5)
    for y in numba.prange(height):
        for x in range(width):
            b, g, r = F(rows[y, 3 * x]), F(rows[y, 3 * x + 1]), F(rows[y, 3 * x + 2])
            cb = half * b - F(0.3854) * g - F(0.1146) * r - key_cb
            cr = half * r - F(0.4542) * g - F(0.0458) * b - key_cr
            t = min(max((np.sqrt(cb * cb + cr * cr) - inner) * slope, F(0)), F(1))
            alpha = t * t * (F(3) - F(2) * t)
            out[y, 4 * x] = np.int32(alpha * b + half)
            out[y, 4 * x + 1] = np.int32(alpha * min(g, half * (r + b)) + half)
            out[y, 4 * x + 2] = np.int32(alpha * r + half)
            out[y, 4 * x + 3] = np.int32(alpha * F(255) + half)
    return out


def with_numba(a: Array, key_cb: float, key_cr: float, inner: float, outer: float) -> Array:
    # Flat rows make the strides constants, which vectorize.
    out = key(a.reshape(len(a), -1), F(key_cb), F(key_cr), F(inner), F(1 / (outer - inner)))
    return out.reshape(len(a), -1, 4)


def case() -> Case:
    image = uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)
    return Case([image, -36.0, -83.0, 40.0, 90.0], {"numba": with_numba}, tolerance=1)
