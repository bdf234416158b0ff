import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def products(guide: Array, matte: Array, terms: Array) -> None:
    for y in prange(matte.shape[0]):
        for x in range(matte.shape[1]):
            for c in range(3):
                terms[y, x, c] = guide[y, x, c]
                terms[y, x, 3 + c] = guide[y, x, c] * matte[y, x]
                terms[y, x, 6 + c] = guide[y, x, c] * guide[y, x, c]
                terms[y, x, 9 + c] = guide[y, x, c] * guide[y, x, (c + 1) % 3]
            terms[y, x, 12] = matte[y, x]


@parallel_jit
def solve(m: Array, eps: np.float32, fit: Array) -> None:
    for y in prange(m.shape[0]):
        for x in range(m.shape[1]):
            r, g, b, p = m[y, x, 0], m[y, x, 1], m[y, x, 2], m[y, x, 12]
            rp, gp, bp = m[y, x, 3] - r * p, m[y, x, 4] - g * p, m[y, x, 5] - b * p
            rr, gg, bb = m[y, x, 6] - r * r + eps, m[y, x, 7] - g * g + eps, m[y, x, 8] - b * b + eps
            rg, gb, br = m[y, x, 9] - r * g, m[y, x, 10] - g * b, m[y, x, 11] - b * r
            c00, c01, c02 = gg * bb - gb * gb, gb * br - rg * bb, rg * gb - gg * br
            c11, c12, c22 = rr * bb - br * br, rg * br - rr * gb, rr * gg - rg * rg
            scale = np.float32(1) / (rr * c00 + rg * c01 + br * c02)
            ar = (c00 * rp + c01 * gp + c02 * bp) * scale
            ag = (c01 * rp + c11 * gp + c12 * bp) * scale
            ab = (c02 * rp + c12 * gp + c22 * bp) * scale
            fit[y, x, 0] = ar
            fit[y, x, 1] = ag
            fit[y, x, 2] = ab
            fit[y, x, 3] = p - ar * r - ag * g - ab * b


@parallel_jit
def apply(fit: Array, guide: Array, refined: Array) -> Array:
    for y in prange(fit.shape[0]):
        for x in range(fit.shape[1]):
            total = fit[y, x, 3]
            for c in range(3):
                total += fit[y, x, c] * guide[y, x, c]
            refined[y, x] = total
    return refined


def case() -> Case:
    height, width = 480, 640
    terms, means = (np.empty((height, width, 13), np.float32) for _ in range(2))
    fit, smooth = (np.empty((height, width, 4), np.float32) for _ in range(2))
    refined = np.empty((height, width), np.float32)

    def with_opencv(guide: Array, matte: Array, eps: float) -> Array:
        products(guide, matte, terms)
        cv2.blur(terms, (9, 9), dst=means, borderType=cv2.BORDER_REPLICATE)
        solve(means, np.float32(eps), fit)
        cv2.blur(fit, (9, 9), dst=smooth, borderType=cv2.BORDER_REPLICATE)
        return apply(smooth, guide, refined)

    arguments: list[Array | float] = [uniform(height, width, 3, low=0), uniform(height, width, low=0), 1e-3]
    return Case(arguments, {"OpenCV and Numba": with_opencv})
