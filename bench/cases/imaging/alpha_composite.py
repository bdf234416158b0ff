import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(overlay: Array, frame: Array, out: Array) -> Array:
    for y in prange(frame.shape[0]):
        # Flat rows give constant strides, which LLVM can vectorize.
        top, bottom, row = overlay[y].ravel(), frame[y].ravel(), out[y].ravel()
        for x in range(frame.shape[1]):
            alpha = top[4 * x + 3]
            for c in range(3):
                mixed = np.uint16(top[4 * x + c] * alpha + bottom[3 * x + c] * (255 - alpha) + 127)
                row[3 * x + c] = mixed // np.uint16(255)
    return out


def case() -> Case:
    overlay = uniform(1080, 1920, 4, dtype=np.uint8, low=0, high=256)
    frame = uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)
    out = np.empty_like(frame)
    return Case([overlay, frame], {"Numba": lambda overlay, frame: loops(overlay, frame, out)}, tolerance=0)
