import numpy as np
from numba import prange
from scipy.signal import lfilter

from cases import Array, Case, parallel_jit, uniform


def coefficients(alpha: float) -> Array:
    e = np.exp(-alpha)
    gain = (1 - e) ** 2 / (1 + 2 * alpha * e - e * e)
    return np.array([gain, gain * e * (alpha - 1), gain * e * (alpha + 1), -gain * e * e, 2 * e, -e * e], np.float32)


@parallel_jit
def loops(c: Array, image: Array, rows: Array, smooth: Array) -> Array:
    h, w = image.shape
    a1, a2, a3, a4, b1, b2 = c[0], c[1], c[2], c[3], c[4], c[5]
    for y in prange(h):
        in1 = out1 = out2 = np.float32(0)
        for x in range(w):
            value = a1 * image[y, x] + a2 * in1 + b2 * out2 + b1 * out1
            rows[y, x] = value
            in1, out2, out1 = image[y, x], out1, value
        in1 = in2 = out1 = out2 = np.float32(0)
        for x in range(w - 1, -1, -1):
            value = a3 * in1 + a4 * in2 + b2 * out2 + b1 * out1
            rows[y, x] += value
            in2, in1, out2, out1 = in1, image[y, x], out1, value
    for half in prange(2):
        lo, hi = half * w // 2, (half + 1) * w // 2
        zeros = np.zeros(hi - lo, np.float32)
        last, older = zeros.copy(), zeros.copy()
        for y in range(h):
            here, target = rows[y, lo:hi], smooth[y, lo:hi]
            near = rows[y - 1, lo:hi] if y >= 1 else zeros
            for x in range(hi - lo):
                older[x] = target[x] = a1 * here[x] + a2 * near[x] + b1 * last[x] + b2 * older[x]
            last, older = older, last
        last, older = zeros.copy(), zeros.copy()
        for y in range(h - 1, -1, -1):
            target = smooth[y, lo:hi]
            near = rows[y + 1, lo:hi] if y + 1 < h else zeros
            far = rows[y + 2, lo:hi] if y + 2 < h else zeros
            for x in range(hi - lo):
                value = a3 * near[x] + a4 * far[x] + b1 * last[x] + b2 * older[x]
                older[x] = value
                target[x] += value
            last, older = older, last
    return smooth


def with_scipy(alpha: float, image: Array) -> Array:
    a1, a2, a3, a4, b1, b2 = coefficients(alpha)
    causal, anticausal, poles = np.array([[a1, a2, 0], [0, a3, a4], [1, -b1, -b2]], np.float32)
    for axis in (1, 0):
        backwards = lfilter(anticausal, poles, np.flip(image, axis), axis)
        image = lfilter(causal, poles, image, axis)
        image += np.flip(backwards, axis)
    return image


def case() -> Case:
    h, w = 720, 1280
    rows, smooth = np.empty((h, w), np.float32), np.empty((h, w), np.float32)
    peers = {"SciPy": with_scipy, "Numba": lambda alpha, image: loops(coefficients(alpha), image, rows, smooth)}
    return Case([0.25, uniform(h, w, low=0)], peers)
