import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def paeth_residuals(here: Array, above: Array, out: Array) -> None:
    for i in range(out.size):
        left, up, corner = np.int16(here[i]), np.int16(above[i + 3]), np.int16(above[i])
        rise, run = np.int16(up - corner), np.int16(left - corner)
        to_left, to_up, to_corner = np.int16(abs(rise)), np.int16(abs(run)), np.int16(abs(np.int16(rise + run)))
        other = up if to_up <= to_corner else corner
        out[i] = here[i + 3] - (left if to_left <= min(to_up, to_corner) else other)


@jit
def cost(residuals: Array) -> int:
    total = np.int32(0)
    for i in range(residuals.size):
        total = np.int32(total + min(residuals[i], np.uint8(-residuals[i])))
    return int(total)


@parallel_jit
def loops(image: Array) -> tuple[Array, Array]:
    height, width, _ = image.shape
    count = 3 * width
    rows = image.reshape(height, count)
    kinds = np.empty(height, np.uint8)
    filtered = np.empty((height, count), np.uint8)
    for y in numba.prange(height):
        # A pixel of zeros on the left keeps the border out of the loops.
        here, above = np.zeros(count + 3, np.uint8), np.zeros(count + 3, np.uint8)
        for i in range(count):
            here[i + 3] = rows[y, i]
        if y > 0:
            for i in range(count):
                above[i + 3] = rows[y - 1, i]
        trials = np.empty((5, count), np.uint8)
        for i in range(count):
            trials[0, i] = here[i + 3]
            trials[1, i] = here[i + 3] - here[i]
        for i in range(count):
            trials[2, i] = here[i + 3] - above[i + 3]
            trials[3, i] = here[i + 3] - ((here[i] + above[i + 3]) >> 1)
        paeth_residuals(here, above, trials[4])
        best, least = 0, cost(trials[0])
        for kind in range(1, 5):
            total = cost(trials[kind])
            if total < least:
                best, least = kind, total
        kinds[y] = best
        for i in range(count):
            filtered[y, i] = trials[best, i]
    return kinds, filtered.reshape(height, width, 3)


def case() -> Case:
    # Waves whose direction changes down the image make the rows choose different predictors.
    y, x, c = np.ogrid[:1080, :1920, :3]
    waves = 60 * np.sin(x * y / 9000 + c) + 50 * np.cos(y * y / 4000)
    image = (128 + waves + 3 * uniform(1080, 1920, 3)).astype(np.uint8)
    return Case([image], {"numba": loops}, tolerance=0)
