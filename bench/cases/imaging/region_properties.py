import cv2
import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def measure_rows(label: Array, image: Array, first: int, last: int, table: Array) -> None:
    height, width = label.shape
    for y in range(first, last):
        row, values = label[y], image[y]
        above, below = label[max(y - 1, 0)], label[min(y + 1, height - 1)]
        rim = y == 0 or y == height - 1
        x = 0
        while x < width:
            own = row[x]
            if own <= 0:
                x += 1
                continue
            # A run of one label is gathered in registers, and touches the table once.
            start, total, peak, inner = x, 0, 0, 0
            while x < width and row[x] == own:
                total += values[x]
                peak = max(peak, values[x])
                x += 1
            if not rim:
                for i in range(start + 1, x - 1):
                    inner += (above[i] == own) & (below[i] == own)
            n = own - 1
            table[n, 0] += x - start
            table[n, 1] += x - start - inner
            table[n, 2] += total
            table[n, 3] = max(table[n, 3], peak)
            table[n, 4] = max(table[n, 4], height - y)
            table[n, 5] = max(table[n, 5], width - start)
            table[n, 6] = y + 1
            table[n, 7] = max(table[n, 7], x)


@parallel_jit
def measure_halves(label: Array, image: Array, tables: Array) -> None:
    height = len(label)
    for half in numba.prange(2):
        measure_rows(label, image, half * height // 2, (half + 1) * height // 2, tables[half])


def runs(label: Array, image: Array, count: int) -> tuple[Array, Array, Array, Array, Array]:
    tables = np.zeros((2, count, 8), np.int64)
    measure_halves(label, image, tables)
    area, boundary, total = (tables[0, :, :3] + tables[1, :, :3]).T
    most = np.maximum(tables[0], tables[1])
    box = most[:, 4:].astype(np.int32)
    box[:, :2] = label.shape - box[:, :2]
    mean = total / np.maximum(area, 1)
    return area.astype(np.int32), boundary.astype(np.int32), box, mean, most[:, 3].astype(np.uint16)


def case() -> Case:
    height, width = 1040, 1392
    field = cv2.GaussianBlur(uniform(height, width), (0, 0), 6)
    count, label = cv2.connectedComponents((field > 0.015).astype(np.uint8))
    image = (2000 + 12000 * field + uniform(height, width, low=0, high=200, seed=1)).astype(np.uint16)
    return Case([label, image, count - 1], {"numba": runs}, tolerance=1e-12)
