import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(grey: Array, out: Array) -> Array:
    height, width = grey.shape
    above = np.zeros(width + 2, np.int16)
    here = np.zeros(width + 2, np.int16)
    for y in range(height):
        error = 0
        for x in range(width):
            carried = 3 * above[x + 2] + 5 * above[x + 1] + above[x] + 8
            value = grey[y, x] + ((7 * error + carried) >> 4)
            level = 255 if value >= 128 else 0
            out[y, x] = level
            error = value - level
            here[x + 1] = error
        above, here = here, above
    return out


def case() -> Case:
    grey = uniform(1080, 1920, dtype=np.uint8, low=0, high=256)
    out = np.empty_like(grey)
    return Case([grey], {"Numba": lambda grey: loops(grey, out)}, tolerance=0)
