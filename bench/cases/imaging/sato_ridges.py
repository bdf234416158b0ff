import cv2
import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

STRIP = 64


@jit
def measure_row(hxx: Array, hxy: Array, hyy: Array, strength: Array, exponent: Array) -> None:
    half = np.float32(0.5)
    for x in range(hxx.size):
        mean, gap = half * (hxx[x] + hyy[x]), half * (hxx[x] - hyy[x])
        radius = np.sqrt(gap * gap + hxy[x] * hxy[x])
        across, along = max(radius - mean, np.float32(1e-12)), radius + mean
        ratio = along / ((half if along <= 0 else np.float32(2)) * across)
        strength[x] = across
        # The floor keeps the exponential away from subnormals.
        exponent[x] = max(-half * ratio * ratio, np.float32(-40))


@parallel_jit
def measure(hxx: Array, hxy: Array, hyy: Array) -> tuple[Array, Array]:
    strength, exponent = np.empty_like(hxx), np.empty_like(hxx)
    for y in numba.prange(hxx.shape[0]):
        measure_row(hxx[y], hxy[y], hyy[y], strength[y], exponent[y])
    return strength, exponent


@jit
def add_scaled(total: Array, tap: float, row: Array) -> None:
    for x in range(total.size):
        total[x] += tap * row[x]


@parallel_jit
def filter_strips(image: Array, smooth: Array, slope: Array, curve: Array) -> tuple[Array, Array]:
    height, width = image.shape
    taps, reach = smooth.size, smooth.size // 2
    strength, exponent = np.empty_like(image), np.empty_like(image)
    for strip in numba.prange((height + STRIP - 1) // STRIP):
        # The vertical pass comes first, so a row needs nothing from the rows before it.
        work = np.empty((6, width + taps), np.float32)
        for y in range(strip * STRIP, min(strip * STRIP + STRIP, height)):
            for plane in range(6):
                for x in range(width + taps):
                    work[plane, x] = 0
            for k in range(taps):
                row = image[min(max(y + k - reach, 0), height - 1)]
                add_scaled(work[0, reach : reach + width], smooth[k], row)
                add_scaled(work[1, reach : reach + width], slope[k], row)
                add_scaled(work[2, reach : reach + width], curve[k], row)
            for plane in range(3):
                for k in range(reach):
                    work[plane, k] = work[plane, reach]
                    work[plane, reach + width + k] = work[plane, reach + width - 1]
            for k in range(taps):
                add_scaled(work[3, :width], curve[k], work[0, k:])
                add_scaled(work[4, :width], slope[k], work[1, k:])
                add_scaled(work[5, :width], smooth[k], work[2, k:])
            measure_row(work[3, :width], work[4], work[5], strength[y], exponent[y])
    return strength, exponent


def combine(strength: Array, exponent: Array) -> Array:
    # Numba's exp is scalar, so NumPy takes this step.
    strength *= np.exp(exponent, out=exponent)
    return strength


def with_opencv(image: Array, smooth: Array, slope: Array, curve: Array) -> Array:
    pairs = (curve, smooth), (slope, slope), (smooth, curve)
    hxx, hxy, hyy = (cv2.sepFilter2D(image, -1, kx, ky, borderType=cv2.BORDER_REPLICATE) for kx, ky in pairs)
    return combine(*measure(hxx, hxy, hyy))


def loops(image: Array, smooth: Array, slope: Array, curve: Array) -> Array:
    return combine(*filter_strips(image, smooth, slope, curve))


def case() -> Case:
    # Offsets in units of sigma give scale-normalized derivatives.
    offset = np.arange(-8, 9, dtype=np.float32) / 2
    smooth = np.exp(-offset * offset / 2)
    smooth /= smooth.sum()
    arguments = [uniform(1024, 1024, low=0), smooth, offset * smooth, (offset * offset - 1) * smooth]
    return Case(arguments, {"opencv+numba": with_opencv, "numba": loops})
