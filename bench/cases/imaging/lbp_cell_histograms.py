import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(images: Array, bin_of: Array) -> Array:
    batch, height, width = images.shape
    counts = np.zeros((batch, height // 16, width // 16, 59), np.int32)
    for b in numba.prange(batch):
        padded = np.empty((height + 2, width + 2), np.uint8)
        for y in range(height + 2):
            row = images[b, min(max(y - 1, 0), height - 1)]
            padded[y, 0], padded[y, width + 1] = row[0], row[width - 1]
            for x in range(width):
                padded[y, x + 1] = row[x]
        # The patterns of a row come first, since they vectorize and the counting does not.
        patterns = np.empty(width, np.uint8)
        for y in range(height // 16 * 16):
            above, here, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(width):
                c = here[x + 1]
                upper = (above[x] >= c) | (above[x + 1] >= c) << 1 | (above[x + 2] >= c) << 2
                lower = (below[x + 2] >= c) << 4 | (below[x + 1] >= c) << 5 | (below[x] >= c) << 6
                patterns[x] = upper | (here[x + 2] >= c) << 3 | lower | (here[x] >= c) << 7
            cells = counts[b, y // 16]
            for x in range(width // 16 * 16):
                cells[x >> 4, bin_of[patterns[x]]] += 1
    return counts


def case() -> Case:
    # A pattern is uniform if its bits change at most twice around the circle; all others share the last bin.
    regular = [p for p in range(256) if (p ^ (p >> 1 | (p & 1) << 7)).bit_count() <= 2]
    bin_of = np.full(256, 58, np.uint8)
    bin_of[regular] = np.arange(58)
    images = uniform(96, 160, 128, dtype=np.uint8, low=0, high=256)
    return Case([images, bin_of], {"Numba": with_numba}, tolerance=0)
