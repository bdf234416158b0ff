import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def peel(source: Array, target: Array, first: bool) -> None:
    height, width = source.shape
    for y in numba.prange(height - 2):
        above, here, below, out = source[y], source[y + 1], source[y + 2], target[y + 1]
        # Without branches, and in bytes, the row vectorizes.
        for x in range(width - 2):
            nw, n, ne = above[x], above[x + 1], above[x + 2]
            w, e = here[x], here[x + 2]
            sw, s, se = below[x], below[x + 1], below[x + 2]
            neighbours = np.uint8(n + ne + e + se + s + sw + w + nw)
            # Around a circle there are two changes for each rise.
            changes = np.uint8((n ^ ne) + (ne ^ e) + (e ^ se) + (se ^ s) + (s ^ sw) + (sw ^ w) + (w ^ nw) + (nw ^ n))
            covered = np.uint8(e & s & (n | w) if first else n & w & (e | s))
            remove = (neighbours >= 2) & (neighbours <= 6) & (changes == 2) & (covered == 0)
            out[x + 1] = here[x + 1] & np.uint8(not remove)


def with_numba(mask: Array, passes: int) -> Array:
    out, half = mask.copy(), mask.copy()
    for _ in range(passes):
        peel(out, half, True)
        peel(half, out, False)
    return out


def case() -> Case:
    # The band around the zeros of a smooth field makes winding strokes.
    field = cv2.GaussianBlur(uniform(1100, 850), (0, 0), 9)
    mask = (np.abs(field) < 0.45 * field.std()).astype(np.uint8)
    return Case([mask, 10], {"Numba": with_numba}, tolerance=0)
