import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

C1, C2 = np.float32(6.5025), np.float32(58.5225)


@parallel_jit
def loops(a: Array, b: Array, g: Array) -> np.float32:
    height, width = a.shape
    total = 0.0
    for y in prange(height - 10):
        down = np.empty((4, width), np.float32)
        for x in range(width):
            ma = mb = squares = cross = np.float32(0)
            for t in range(11):
                p, q = a[y + t, x], b[y + t, x]
                ma += g[t] * p
                mb += g[t] * q
                squares += g[t] * (p * p + q * q)
                cross += g[t] * (p * q)
            down[0, x], down[1, x], down[2, x], down[3, x] = ma, mb, squares, cross
        row = np.float32(0)
        for x in range(width - 10):
            ma = mb = squares = cross = np.float32(0)
            for t in range(11):
                ma += g[t] * down[0, x + t]
                mb += g[t] * down[1, x + t]
                squares += g[t] * down[2, x + t]
                cross += g[t] * down[3, x + t]
            product, power = ma * mb, ma * ma + mb * mb
            above = (np.float32(2) * product + C1) * (np.float32(2) * (cross - product) + C2)
            row += above / ((power + C1) * (squares - power + C2))
        total += float(row)
    return np.float32(total / ((height - 10) * (width - 10)))


def case() -> Case:
    a = uniform(720, 1280, low=0, high=255)
    b = np.clip(a + 40 * uniform(720, 1280, seed=1), 0, 255)
    window = cv2.getGaussianKernel(11, 1.5, cv2.CV_32F).ravel()
    blurred = np.empty((4, *a.shape), np.float32)

    def opencv(a: Array, b: Array, g: Array) -> np.float32:
        for plane, out in zip((a, b, a * a + b * b, a * b), blurred, strict=True):
            cv2.sepFilter2D(plane, -1, g, g, dst=out)
        ma, mb, squares, cross = blurred[:, 5:-5, 5:-5]
        product, power = ma * mb, ma * ma + mb * mb
        above = (2 * product + C1) * (2 * (cross - product) + C2)
        return np.float32(np.mean(above / ((power + C1) * (squares - power + C2))))

    return Case([a, b, window], {"OpenCV": opencv, "Numba": loops})
