import cv2
import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def add_boxes(total: Array, table: Array, top: int, left: int, height: int, width: int, weight: int) -> None:
    # Slices that start at the corners leave plain indices, which vectorize.
    a, b = table[top, left:], table[top, left + width :]
    c, d = table[top + height, left:], table[top + height, left + width :]
    for j in range(total.size):
        total[j] += np.int32(weight) * np.int32(a[j] - b[j] - c[j] + d[j])


@parallel_jit
def responses(table: Array, scales: int) -> Array:
    margin = 3 * scales + 1
    height, width = table.shape[0] - 1 - 2 * margin, table.shape[1] - 1 - 2 * margin
    det = np.empty((scales, height, width), np.float32)
    for i in numba.prange(height):
        y, x = int(np.int64(i)) + margin, margin
        sums = np.empty((3, width), np.int32)
        dxx, dyy, dxy = sums[0], sums[1], sums[2]
        for s in range(scales):
            lobe, reach, half = 2 * s + 3, 3 * s + 4, s + 1
            sums.fill(0)
            add_boxes(dxx, table, y - lobe + 1, x - reach, 2 * lobe - 1, 3 * lobe, 1)
            add_boxes(dxx, table, y - lobe + 1, x - half, 2 * lobe - 1, lobe, -3)
            add_boxes(dyy, table, y - reach, x - lobe + 1, 3 * lobe, 2 * lobe - 1, 1)
            add_boxes(dyy, table, y - half, x - lobe + 1, lobe, 2 * lobe - 1, -3)
            add_boxes(dxy, table, y - lobe, x - lobe, lobe, lobe, 1)
            add_boxes(dxy, table, y + 1, x + 1, lobe, lobe, 1)
            add_boxes(dxy, table, y - lobe, x + 1, lobe, lobe, -1)
            add_boxes(dxy, table, y + 1, x - lobe, lobe, lobe, -1)
            scale = np.float32(1 / (3 * lobe) ** 4)
            for j in range(width):
                cross = np.float32(dxy[j])
                det[s, i, j] = (np.float32(dxx[j]) * np.float32(dyy[j]) - np.float32(0.81) * cross * cross) * scale
    return det


def with_numba(a: Array, scales: int) -> Array:
    return responses(cv2.integral(a), scales)


def case() -> Case:
    return Case([uniform(720, 1280, dtype=np.uint8, low=0, high=256), 4], {"numba": with_numba})
