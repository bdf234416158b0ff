import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def luma_of(rows: Array) -> Array:
    luma = np.empty((rows.shape[0], rows.shape[1] // 3), np.uint8)
    for y in numba.prange(luma.shape[0]):
        for x in range(luma.shape[1]):
            luma[y, x] = (77 * rows[y, 3 * x] + 150 * rows[y, 3 * x + 1] + 29 * rows[y, 3 * x + 2] + 128) >> 8
    return luma


@parallel_jit
def spread_of(luma: Array, radius: int) -> Array:
    height, width = luma.shape[0] - radius, luma.shape[1] - radius
    spread = np.empty((height, width), np.int32)
    for y in numba.prange(height):
        tall, wide = np.zeros((2, width + radius), np.int32), np.zeros((2, width), np.int32)
        for i in range(radius + 1):
            row = luma[y + i]
            for x in range(width + radius):
                tall[0, x] += row[x]
                tall[1, x] += np.int32(row[x]) * np.int32(row[x])
        for power in range(2):
            for j in range(radius + 1):
                shifted, total = tall[power, j:], wide[power]
                for x in range(width):
                    total[x] += shifted[x]
        for x in range(width):
            spread[y, x] = (radius + 1) ** 2 * wide[1, x] - wide[0, x] * wide[0, x]
    return spread


@parallel_jit
def choose(means: Array, spread: Array, radius: int) -> Array:
    height, width = spread.shape[0] - radius, spread.shape[1] - radius
    out = np.empty((height, 3 * width), np.uint8)
    flat, pitch = means.ravel(), means.shape[1] * 3
    for y in numba.prange(height):
        least, where = np.full(width, 2**31 - 1, np.int32), np.zeros(width, np.uint32)
        for q in range(4):
            top, left = np.int64(y) + radius * (1 - q // 2), radius * (1 - q % 2)
            row, start = spread[top, left:], np.uint32(top * pitch + 3 * left)
            for x in range(width):
                where[x] = start if row[x] < least[x] else where[x]
                least[x] = min(least[x], row[x])
        for x in range(width):
            for c in range(3):
                out[y, 3 * x + c] = flat[np.uint32(where[x] + 3 * x + c)]
    return out


def with_numba(a: Array, radius: int) -> Array:
    padded = cv2.copyMakeBorder(a, radius, radius, radius, radius, cv2.BORDER_REPLICATE)
    means = cv2.blur(padded, (radius + 1, radius + 1), anchor=(0, 0))
    spread = spread_of(luma_of(padded.reshape(len(padded), -1)), radius)
    return choose(means, spread, radius).reshape(a.shape)


def case() -> Case:
    return Case([uniform(720, 1280, 3, dtype=np.uint8, low=0, high=256), 4], {"numba+opencv": with_numba}, tolerance=1)
