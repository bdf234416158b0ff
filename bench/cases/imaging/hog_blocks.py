import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

COS = np.round(4096 * np.cos(np.pi * np.arange(9) / 9)).astype(np.float32)
SIN = np.round(4096 * np.sin(np.pi * np.arange(9) / 9)).astype(np.float32)


@jit
def orient(gx: Array, gy: Array, bins: Array, magnitudes: Array) -> None:
    # The projections stay below 2^24, so float32 holds them exactly.
    for x in range(bins.size):
        best, most = np.int32(0), np.float32(-1)
        for b in range(9):
            projection = abs(COS[b] * gx[x] + SIN[b] * gy[x])
            best = np.int32(b) if projection > most else best
            most = max(most, projection)
        bins[x] = best
        magnitudes[x] = np.sqrt(gx[x] * gx[x] + gy[x] * gy[x])


@parallel_jit
def loops(image: Array) -> Array:
    height, width = image.shape
    rows, columns = height // 8, width // 8
    cells = np.zeros((rows, columns, 9), np.float32)
    energy = np.empty((rows, columns), np.float32)
    for r in numba.prange(rows):
        gx, gy = np.empty(width, np.float32), np.empty(width, np.float32)
        bins, magnitudes = np.empty(width, np.uint32), np.empty(width, np.float32)
        for y in range(8 * r, 8 * r + 8):
            above, here, below = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
            for x in range(width):
                gy[x] = np.float32(below[x]) - np.float32(above[x])
            for x in range(width - 2):
                gx[x + 1] = np.float32(here[x + 2]) - np.float32(here[x])
            gx[0] = np.float32(here[1]) - np.float32(here[0])
            gx[-1] = np.float32(here[-1]) - np.float32(here[-2])
            orient(gx, gy, bins, magnitudes)
            for c in range(columns):
                for k in range(8):
                    cells[r, c, bins[8 * c + k]] += magnitudes[8 * c + k]
        for c in range(columns):
            total = np.float32(0)
            for b in range(9):
                total += cells[r, c, b] * cells[r, c, b]
            energy[r, c] = total
    blocks = np.empty((rows - 1, columns - 1, 2, 2, 9), np.float32)
    for r in numba.prange(rows - 1):
        for c in range(columns - 1):
            total = energy[r, c] + energy[r, c + 1] + energy[r + 1, c] + energy[r + 1, c + 1]
            scale = np.float32(1) / np.sqrt(total + np.float32(0.001))
            for i in range(2):
                for j in range(2):
                    for b in range(9):
                        blocks[r, c, i, j, b] = cells[np.int64(r) + i, c + j, b] * scale
    return blocks


def case() -> Case:
    return Case([uniform(720, 1280, dtype=np.uint8, low=0, high=256)], {"numba": loops})
