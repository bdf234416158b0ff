import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

NAMES = ("m00", "m10", "m01", "m20", "m11", "m02", "m30", "m21", "m12", "m03")


@parallel_jit
def loops(image: Array) -> Array:
    m00 = m10 = m01 = m20 = m11 = m02 = m30 = m21 = m12 = m03 = 0.0
    for y in prange(image.shape[0]):
        s0 = s1 = s2 = s3 = 0.0
        for x in range(image.shape[1]):
            p, u = float(image[y, x]), float(x)
            s0 += p
            s1 += p * u
            s2 += p * u * u
            s3 += p * u * u * u
        v = float(y)
        m00 += s0
        m10 += s1
        m01 += s0 * v
        m20 += s2
        m11 += s1 * v
        m02 += s0 * v * v
        m30 += s3
        m21 += s2 * v
        m12 += s1 * v * v
        m03 += s0 * v * v * v
    return np.array([m00, m10, m01, m20, m11, m02, m30, m21, m12, m03])


def opencv(image: Array) -> Array:
    moments = cv2.moments(image)
    return np.array([moments[name] for name in NAMES])


def case() -> Case:
    image = uniform(2160, 3840, dtype=np.uint8, low=0, high=256)
    # Tight, because the lowest moment is some 1e-10 of the highest.
    return Case([image], {"OpenCV": opencv, "Numba": loops}, tolerance=1e-12)
