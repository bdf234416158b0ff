from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def across(padded: Array, mean: Array) -> None:
    """The means of a row of column sums that has four spare cells at each end."""
    padded[:4] = padded[4]
    padded[-4:] = padded[-5]
    for x in range(len(mean)):
        total = np.float32(0)
        for k in range(9):
            total += padded[x + k]
        mean[x] = total * np.float32(1 / 81)


@parallel_jit
def loops(guide: Array, src: Array, eps: np.float32, a: Array, b: Array, dst: Array) -> Array:
    height, width = src.shape
    for y in prange(height):
        sums, means = np.zeros((4, width + 8), np.float32), np.empty((4, width), np.float32)
        for k in range(-4, 5):
            near = min(max(int(np.int64(y)) + k, 0), height - 1)
            g, s = guide[near], src[near]
            for x in range(width):
                sums[0, x + 4] += g[x]
                sums[1, x + 4] += s[x]
                sums[2, x + 4] += g[x] * g[x]
                sums[3, x + 4] += g[x] * s[x]
        for k in range(4):
            across(sums[k], means[k])
        for x in range(width):
            slope = (means[3, x] - means[0, x] * means[1, x]) / (means[2, x] - means[0, x] * means[0, x] + eps)
            a[y, x] = slope
            b[y, x] = means[1, x] - slope * means[0, x]
    for y in prange(height):
        sums, means = np.zeros((2, width + 8), np.float32), np.empty((2, width), np.float32)
        for k in range(-4, 5):
            near = min(max(int(np.int64(y)) + k, 0), height - 1)
            g, s = a[near], b[near]
            for x in range(width):
                sums[0, x + 4] += g[x]
                sums[1, x + 4] += s[x]
        for k in range(2):
            across(sums[k], means[k])
        for x in range(width):
            dst[y, x] = means[0, x] * guide[y, x] + means[1, x]
    return dst


def case() -> Case:
    mean_g, mean_s, a, b, scratch, dst = np.empty((6, 720, 1280), np.float32)

    def mean(image: Array, out: Array) -> None:
        cv2.blur(image, (9, 9), dst=out, borderType=cv2.BORDER_REPLICATE)

    def opencv(guide: Array, src: Array, eps: float) -> Any:
        mean(guide, mean_g)
        mean(src, mean_s)
        mean(np.multiply(guide, src, out=scratch), a)
        mean(np.multiply(guide, guide, out=scratch), b)
        np.subtract(a, np.multiply(mean_g, mean_s, out=scratch), out=a)
        np.subtract(b, np.multiply(mean_g, mean_g, out=scratch), out=b)
        np.divide(a, np.add(b, eps, out=b), out=a)
        np.subtract(mean_s, np.multiply(a, mean_g, out=b), out=b)
        mean(a, scratch)
        mean(b, dst)
        return cv2.accumulateProduct(scratch, guide, dst)

    peers: dict[str, Callable[..., Any]] = {
        "OpenCV": opencv,
        "Numba": lambda guide, src, eps: loops(guide, src, np.float32(eps), a, b, dst),
    }
    return Case([uniform(720, 1280, low=0), uniform(720, 1280, low=0, seed=1), 0.01], peers)
