import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def neutral_totals(rows: Array, limit: int) -> Array:
    totals = np.empty((rows.shape[0], 3), np.int64)
    for y in numba.prange(rows.shape[0]):
        row = rows[y]
        blue, green, red = np.int32(0), np.int32(0), np.int32(0)
        for x in range(row.size // 3):
            b, g, r = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            high, low = np.int32(max(b, g, r)), np.int32(min(b, g, r))
            keep = np.int32(np.int32((high - low) * 255) <= np.int32(limit * high))
            blue, green, red = np.int32(blue + keep * b), np.int32(green + keep * g), np.int32(red + keep * r)
        totals[y, 0], totals[y, 1], totals[y, 2] = blue, green, red
    return totals


@parallel_jit
def scale(rows: Array, gains: Array) -> Array:
    out = np.empty_like(rows)
    for y in numba.prange(rows.shape[0]):
        for x in range(rows.shape[1]):
            out[y, x] = min(np.int32(rows[y, x] * gains[x] + 128) >> 8, 255)
    return out


def find_gains(a: Array, limit: int) -> Array:
    totals = neutral_totals(a.reshape(len(a), -1), limit).sum(axis=0)
    return np.asarray(256 * totals.max() // np.maximum(totals, 1), np.int32)


def with_numba(a: Array, limit: int) -> Array:
    # A whole row of gains hides the interleaving.
    return scale(a.reshape(len(a), -1), np.tile(find_gains(a, limit), a.shape[1])).reshape(a.shape)


def with_table(a: Array, limit: int) -> Array:
    table = np.minimum((np.arange(256)[:, None, None] * find_gains(a, limit) + 128) >> 8, 255)
    return np.asarray(cv2.LUT(a, table.astype(np.uint8)))


def case() -> Case:
    image = (uniform(1080, 1920, 3, low=0, high=256) * np.array([0.7, 0.9, 1], np.float32)).astype(np.uint8)
    return Case([image, 200], {"numba": with_numba, "numba+opencv": with_table}, tolerance=0)
