import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


def with_opencv(coarse: Array, detail: Array) -> Array:
    return np.asarray(cv2.add(cv2.pyrUp(coarse), detail, dtype=cv2.CV_8U))


@parallel_jit
def collapse(coarse: Array, detail: Array) -> Array:
    height, length = coarse.shape
    out = np.empty(detail.shape, np.uint8)
    for row in numba.prange(2 * height):
        y = np.int64(row) // 2
        above, here, below = coarse[abs(y - 1)], coarse[y], coarse[min(y + 1, height - 1)]
        first, second, third = (1, 6, 1) if row % 2 == 0 else (0, 4, 4)
        tall = np.empty(length + 6, np.int16)
        for i in range(length):
            tall[i + 3] = first * above[i] + second * here[i] + third * below[i]
        for c in range(3):
            tall[c], tall[length + 3 + c] = tall[6 + c], tall[length + c]
        wide = np.empty(2 * length, np.int16)
        for x in range(length // 3):
            for c in range(3):
                wide[6 * x + c] = tall[3 * x + c] + 6 * tall[3 * x + 3 + c] + tall[3 * x + 6 + c]
                wide[6 * x + 3 + c] = 4 * (tall[3 * x + 3 + c] + tall[3 * x + 6 + c])
        for i in range(2 * length):
            out[row, i] = min(max(np.int16(((wide[i] + 32) >> 6) + detail[row, i]), np.int16(0)), np.int16(255))
    return out


def with_numba(coarse: Array, detail: Array) -> Array:
    return collapse(coarse.reshape(len(coarse), -1), detail.reshape(len(detail), -1)).reshape(detail.shape)


def case() -> Case:
    coarse = uniform(540, 960, 3, dtype=np.uint8, low=0, high=256)
    detail = uniform(1080, 1920, 3, dtype=np.int16, low=-60, high=60)
    return Case([coarse, detail], {"opencv": with_opencv, "numba": with_numba}, tolerance=0)
