import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def moments(a: Array, b: Array, out: Array) -> None:
    for i in prange(a.size):
        p, q = np.float32(a[i]), np.float32(b[i])
        out[0, i] = p
        out[1, i] = q
        out[2, i] = p * p
        out[3, i] = q * q
        out[4, i] = p * q


@parallel_jit
def combine(local: Array, ssim: Array) -> None:
    c1, c2, two = np.float32(6.5025), np.float32(58.5225), np.float32(2)
    for i in prange(ssim.size):
        cross = local[0, i] * local[1, i]
        squares = local[0, i] * local[0, i] + local[1, i] * local[1, i]
        above = (two * cross + c1) * (two * (local[4, i] - cross) + c2)
        ssim[i] = above / ((squares + c1) * (local[2, i] + local[3, i] - squares + c2))


def case() -> Case:
    shape = (512, 768, 3)
    a = uniform(*shape, dtype=np.uint8, low=0, high=256)
    b = np.clip(a + uniform(*shape, low=-40, high=40, seed=1), 0, 255).astype(np.uint8)
    moment = np.empty((5, *shape), np.float32)
    local = np.empty_like(moment)
    ssim = np.empty(shape, np.float32)

    def with_opencv(a: Array, b: Array) -> Array:
        moments(a.ravel(), b.ravel(), moment.reshape(5, -1))
        for m in range(5):
            cv2.GaussianBlur(moment[m], (11, 11), 1.5, dst=local[m])
        combine(local.reshape(5, -1), ssim.ravel())
        return ssim

    return Case([a, b], {"OpenCV and Numba": with_opencv})
