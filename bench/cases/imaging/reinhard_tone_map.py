import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


def with_opencv(hdr: Array, key: float, gamma: float) -> Array:
    luminance = cv2.transform(hdr, LUMA[None])
    exposure = key / float(np.exp(cv2.mean(cv2.log(luminance + 1e-6))[0]))
    white = exposure * float(luminance.max())
    scaled = exposure * luminance
    gain = (exposure + scaled * (exposure / white**2)) / (1 + scaled)
    mapped = cv2.multiply(hdr, cv2.merge([gain, gain, gain]))
    # The conversion saturates, so it also clips the highlights.
    result: Array = cv2.convertScaleAbs(cv2.pow(mapped, 1 / gamma), alpha=255)
    return result


@parallel_jit
def with_numba(hdr: Array, key: float, gamma: float) -> Array:
    height, width, _ = hdr.shape
    one, power = np.float32(1), np.float32(1 / gamma)
    luminance = np.empty((height, width), np.float32)
    logs, peaks = np.empty(height), np.empty(height, np.float32)
    for y in numba.prange(height):
        total, peak = np.float32(0), np.float32(0)
        for x in range(width):
            value = LUMA[0] * hdr[y, x, 0] + LUMA[1] * hdr[y, x, 1] + LUMA[2] * hdr[y, x, 2]
            luminance[y, x] = value
            total += np.log(value + np.float32(1e-6))
            peak = max(peak, value)
        logs[y], peaks[y] = total, peak
    exposure = np.float32(key / np.exp(logs.sum() / (height * width)))
    white = np.float32(exposure * peaks.max())
    out = np.empty((height, width, 3), np.uint8)
    for y in numba.prange(height):
        for x in range(width):
            scaled = exposure * luminance[y, x]
            gain = exposure * (one + scaled / (white * white)) / (one + scaled)
            for c in range(3):
                out[y, x, c] = np.uint8(np.float32(255) * min(gain * hdr[y, x, c], one) ** power + np.float32(0.5))
    return out


def case() -> Case:
    hdr = np.exp(uniform(720, 1280, 1, low=-5, high=4)) * uniform(720, 1280, 3, low=0.2, high=1)
    return Case([hdr, 0.18, 2.2], {"OpenCV": with_opencv, "Numba": with_numba}, tolerance=1)
