import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

STRIP = 32


@jit
def row_sums(plane: Array, y: int, padded: Array, out: Array) -> None:
    """Sums the modified Laplacian of row y over five columns."""
    height, width = plane.shape
    last = height - 1
    above, here, below = plane[min(max(y - 1, 0), last)], plane[min(max(y, 0), last)], plane[min(max(y + 1, 0), last)]
    for x in range(width):
        padded[x + 2] = abs(np.int32(2 * here[x] - above[x] - below[x]))
    # Beyond the border the row is constant, so only the vertical term is left there.
    padded[0] = padded[1] = padded[2]
    padded[-1] = padded[-2] = padded[-3]
    for x in range(width - 2):
        padded[x + 3] += abs(np.int32(2 * here[x + 1] - here[x] - here[x + 2]))
    padded[2] += abs(np.int32(here[0]) - np.int32(here[1]))
    padded[-3] += abs(np.int32(here[-1]) - np.int32(here[-2]))
    for x in range(width):
        out[x] = padded[x] + padded[x + 1] + padded[x + 2] + padded[x + 3] + padded[x + 4]


@jit
def keep_best(ring: Array, z: int, keys: Array) -> None:
    # A sum needs 23 bits, so the slice fits below it and one maximum settles both.
    for x in range(keys.size):
        focus = ring[0, x] + ring[1, x] + ring[2, x] + ring[3, x] + ring[4, x]
        keys[x] = max(keys[x], np.int32((focus << 8) + 255 - z))


@parallel_jit
def loops(stack: Array) -> tuple[Array, Array]:
    slices, height, width = stack.shape
    sharp, depth = np.empty((height, width), np.uint16), np.empty((height, width), np.uint8)
    for strip in numba.prange((height + STRIP - 1) // STRIP):
        top = np.int64(strip) * STRIP
        bottom = min(top + STRIP, height)
        keys = np.zeros((STRIP, width), np.int32)
        ring, padded = np.empty((5, width), np.int32), np.empty(width + 4, np.int32)
        for z in range(slices):
            for y in range(top - 2, bottom + 2):
                row_sums(stack[z], y, padded, ring[y % 5])
                if y >= top + 2:
                    keep_best(ring, z, keys[y - 2 - top])
        for y in range(top, bottom):
            for x in range(width):
                best = np.uint8(255 - (keys[y - top, x] & 255))
                depth[y, x] = best
                sharp[y, x] = stack[best, y, x]
    return sharp, depth


def case() -> Case:
    # The specimen is tilted, and its contrast falls away from the focal plane.
    z, y, x = np.ogrid[:12, :1040, :1392]
    contrast = 1 / (1 + (z - x / 200 - y / 250) ** 2)
    stack = (30000 + 20000 * contrast * uniform(1040, 1392)).astype(np.uint16)
    return Case([stack], {"numba": loops}, tolerance=0)
