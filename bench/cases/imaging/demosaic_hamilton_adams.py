import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(raw: Array, green: Array, chroma: Array, rgb: Array) -> Array:
    height, width = raw.shape
    for y in prange(2, height - 2):
        up2, up, row, down, down2 = raw[y - 2], raw[y - 1], raw[y], raw[y + 1], raw[y + 2]
        for j in range(width - 4):
            x = j + 2
            m = np.int32(row[x])
            left, right, above, below = np.int32(row[j + 1]), np.int32(row[j + 3]), np.int32(up[x]), np.int32(down[x])
            curve_x = 2 * m - np.int32(row[j]) - np.int32(row[j + 4])
            curve_y = 2 * m - np.int32(up2[x]) - np.int32(down2[x])
            edge_x, edge_y = abs(left - right) + abs(curve_x), abs(above - below) + abs(curve_y)
            along_x, along_y = 2 * (left + right) + curve_x, 2 * (above + below) + curve_y
            guess = 2 * along_x if edge_x < edge_y else 2 * along_y if edge_y < edge_x else along_x + along_y
            g = int(m) if (x + y) & 1 else min(max(int(guess + 4) >> 3, 0), 4095)
            green[y, x] = g
            chroma[y, x] = m - g
    for y in prange(height - 8):
        up, row, down, greens, out = chroma[y + 3], chroma[y + 4], chroma[y + 5], green[y + 4], rgb[y]
        for x in range(width - 8):
            level = greens[x + 4]
            if (x + y) & 1:
                near = (row[x + 3] + row[x + 5]) >> 1
                far = (up[x + 4] + down[x + 4]) >> 1
            else:
                near = row[x + 4]
                far = (up[x + 3] + up[x + 5] + down[x + 3] + down[x + 5]) >> 2
            red, blue = (far, near) if y & 1 else (near, far)
            out[x, 0] = min(max(level + red, 0), 4095)
            out[x, 1] = level
            out[x, 2] = min(max(level + blue, 0), 4095)
    return rgb


def case() -> Case:
    raw = uniform(1088, 1928, dtype=np.uint16, low=0, high=4096)
    green, chroma = np.empty(raw.shape, np.int16), np.empty(raw.shape, np.int16)
    rgb = np.empty((1080, 1920, 3), np.uint16)
    return Case([raw], {"Numba": lambda raw: loops(raw, green, chroma, rgb)}, tolerance=0)
