import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

FAR = 16000  # guards both ends of a path's costs, so that the inner loop needs no clamp


@jit
def walk(cost: Array, total: Array, y: int, x: int, dy: int, dx: int, steps: int, p1: int, p2: int) -> None:
    depth = cost.shape[2]
    before, after = np.full(depth + 2, FAR, np.int16), np.full(depth + 2, FAR, np.int16)
    before[1:-1] = 0
    best = np.int16(0)
    for step in range(steps):
        here, sums = cost[y + step * dy, x + step * dx], total[y + step * dy, x + step * dx]
        jump, least = np.int16(best + p2), np.int16(FAR)
        for d in range(depth):
            near = np.int16(min(before[d], before[d + 2]) + p1)
            value = np.int16(here[d] + min(before[d + 1], near, jump) - best)
            after[d + 1] = value
            sums[d] += value
            least = min(least, value)
        before, after, best = after, before, least


@parallel_jit
def with_numba(cost: Array, p1: int, p2: int) -> Array:
    height, width, depth = cost.shape
    total = np.zeros((height, width, depth), np.int16)
    disparity = np.empty((height, width), np.uint8)
    for x in numba.prange(width):
        walk(cost, total, 0, int(x), 1, 0, height, p1, p2)
        walk(cost, total, height - 1, int(x), -1, 0, height, p1, p2)
    for y in numba.prange(height):
        walk(cost, total, int(y), 0, 0, 1, width, p1, p2)
        walk(cost, total, int(y), width - 1, 0, -1, width, p1, p2)
        for x in range(width):
            # The index rides in the low bits, which turns the search into a minimum that vectorizes.
            key = np.int32(1 << 30)
            for d in range(depth):
                key = min(key, np.int32((total[y, x, d] << 8) | d))
            disparity[y, x] = key & 255
    return disparity


def case() -> Case:
    return Case([uniform(188, 310, 64, dtype=np.uint8, low=0, high=63), 7, 86], {"Numba": with_numba}, tolerance=0)
