import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def recover(image: Array, darkest: Array, omega: float, least: float) -> Array:
    height, width, _ = image.shape
    peaks = np.empty(height, np.uint8)
    for y in numba.prange(height):
        peak = np.uint8(0)
        for x in range(width):
            peak = max(peak, min(darkest[y, x, 0], darkest[y, x, 1], darkest[y, x, 2]))
        peaks[y] = peak
    row, column = peaks.argmax(), 0
    while darkest[row, column].min() < peaks[row]:
        column += 1
    one, floor = np.float32(1), np.float32(least)
    red = max(np.float32(image[row, column, 0]), one)
    green = max(np.float32(image[row, column, 1]), one)
    blue = max(np.float32(image[row, column, 2]), one)
    kr, kg, kb = np.float32(omega / red), np.float32(omega / green), np.float32(omega / blue)
    half, zero, top = np.float32(0.5), np.float32(0), np.float32(255)
    out = np.empty_like(image)
    for y in numba.prange(height):
        # Flat rows make the stride of three a constant.
        low, source, target = darkest[y].reshape(-1), image[y].reshape(-1), out[y].reshape(-1)
        for x in range(width):
            gain = one / max(one - min(low[3 * x] * kr, low[3 * x + 1] * kg, low[3 * x + 2] * kb), floor)
            target[3 * x] = np.uint8(min(max((source[3 * x] - red) * gain + red + half, zero), top))
            target[3 * x + 1] = np.uint8(min(max((source[3 * x + 1] - green) * gain + green + half, zero), top))
            target[3 * x + 2] = np.uint8(min(max((source[3 * x + 2] - blue) * gain + blue + half, zero), top))
    return out


def with_opencv_and_numba(image: Array, radius: int, omega: float, least: float) -> Array:
    darkest = cv2.erode(image, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
    return recover(image, darkest, omega, least)


def case() -> Case:
    y, x = np.mgrid[:768, :1024]
    clear = (0.5 + 0.4 * np.sin(x / 190) * np.cos(y / 140))[..., None]
    scene = uniform(768, 1024, 3, low=0, high=256)
    image = (clear * scene + (1 - clear) * np.array([215, 224, 236])).astype(np.uint8)
    return Case([image, 7, 0.95, 0.1], {"OpenCV and Numba": with_opencv_and_numba}, tolerance=1)
