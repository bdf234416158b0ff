import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def lerp(a: np.float32, b: np.float32, t: np.float32) -> np.float32:
    return a + t * (b - a)


@parallel_jit
def loops(image: Array, table: Array, graded: Array) -> Array:
    n = table.shape[0]
    scale = np.float32((n - 1) / 255)
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            r = np.float32(image[y, x, 0]) * scale
            g = np.float32(image[y, x, 1]) * scale
            b = np.float32(image[y, x, 2]) * scale
            i, j, k = min(int(r), n - 2), min(int(g), n - 2), min(int(b), n - 2)
            fr, fg, fb = r - np.float32(i), g - np.float32(j), b - np.float32(k)
            for c in range(3):
                v00 = lerp(table[i, j, k, c], table[i, j, k + 1, c], fb)
                v01 = lerp(table[i, j + 1, k, c], table[i, j + 1, k + 1, c], fb)
                v10 = lerp(table[i + 1, j, k, c], table[i + 1, j, k + 1, c], fb)
                v11 = lerp(table[i + 1, j + 1, k, c], table[i + 1, j + 1, k + 1, c], fb)
                value = lerp(lerp(v00, v01, fg), lerp(v10, v11, fg), fr)
                graded[y, x, c] = np.uint8(np.float32(255) * value + np.float32(0.5))
    return graded


def case() -> Case:
    image = uniform(540, 960, 3, dtype=np.uint8, low=0, high=256)
    graded = np.empty_like(image)
    peers = {"Numba": lambda image, table: loops(image, table, graded)}
    return Case([image, uniform(33, 33, 33, 3, low=0, high=1)], peers, tolerance=1)
