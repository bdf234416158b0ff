import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

STRIP = 32


def with_opencv(image: Array, radius: int, h: float) -> Array:
    height, width = image.shape
    padded = np.pad(image, radius + 2, mode="edge")
    centre = padded[radius : radius + height + 4, radius : radius + width + 4]
    box, scaled = np.ones(5, np.float32), np.full(5, -1 / (25 * h * h), np.float32)
    total, mean = np.zeros_like(centre), np.zeros_like(centre)
    for dy in range(2 * radius + 1):
        for dx in range(2 * radius + 1):
            other = padded[dy : dy + height + 4, dx : dx + width + 4]
            gap = cv2.subtract(centre, other)
            weight = cv2.exp(cv2.sepFilter2D(cv2.multiply(gap, gap), -1, box, scaled))
            cv2.accumulate(weight, total)
            cv2.accumulateProduct(weight, other, mean)
    result: Array = mean[2:-2, 2:-2] / total[2:-2, 2:-2]
    return result


@parallel_jit
def filter_strips(padded: Array, radius: int, scale: np.float32, out: Array) -> None:
    height, width = out.shape
    # A strip stays in cache over all the offsets.
    for strip in numba.prange((height + STRIP - 1) // STRIP):
        top = strip * STRIP
        rows = min(STRIP, height - top)
        total, mean = np.zeros((rows, width), np.float32), np.zeros((rows, width), np.float32)
        square, across = np.empty(width + 4, np.float32), np.empty((rows + 4, width), np.float32)
        for dy in range(2 * radius + 1):
            for dx in range(2 * radius + 1):
                for y in range(rows + 4):
                    centre, other = padded[top + y + radius, radius:], padded[top + y + dy, dx:]
                    for x in range(width + 4):
                        gap = centre[x] - other[x]
                        square[x] = gap * gap
                    for x in range(width):
                        across[y, x] = square[x] + square[x + 1] + square[x + 2] + square[x + 3] + square[x + 4]
                for y in range(rows):
                    other = padded[top + y + dy + 2, dx + 2 :]
                    for x in range(width):
                        distance = across[y, x]
                        for k in range(1, 5):
                            distance += across[y + k, x]
                        weight = np.exp(distance * scale)
                        total[y, x] += weight
                        mean[y, x] += weight * other[x]
        for y in range(rows):
            for x in range(width):
                out[top + y, x] = mean[y, x] / total[y, x]


def with_numba(image: Array, radius: int, h: float) -> Array:
    out = np.empty_like(image)
    filter_strips(np.pad(image, radius + 2, mode="edge"), radius, np.float32(-1 / (25 * h * h)), out)
    return out


def case() -> Case:
    y, x = np.mgrid[:288, :352]
    image = (0.5 + 0.3 * np.sin(x / 17) * np.cos(y / 23) + 0.1 * uniform(288, 352)).astype(np.float32)
    return Case([image, 3, 0.08], {"OpenCV": with_opencv, "Numba": with_numba})
