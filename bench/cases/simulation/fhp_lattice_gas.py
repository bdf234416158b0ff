import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def gather(target: Array, row: Array, shift: int, bit: int) -> None:
    """Adds one direction's particles to a row, from a periodic row that is shifted by -1, 0 or 1."""
    w = len(row)
    inner, source = target[1 : w - 1], row[1 + shift : w - 1 + shift]
    for x in range(w - 2):
        inner[x] |= source[x] & bit
    target[0] |= row[shift % w] & bit
    target[w - 1] |= row[(w - 1 + shift) % w] & bit


@parallel_jit
def with_numba(cells: Array, collide: Array) -> Array:
    h, w = cells.shape
    result = np.empty_like(cells)
    for index in numba.prange(h):
        y = np.int64(index)
        odd = int(y % 2)
        here, south, north, row, table = cells[y], cells[(y + 1) % h], cells[(y - 1) % h], result[y], collide[odd]
        for x in range(w):
            row[x] = here[x] & 128
        gather(row, here, -1, 1)
        gather(row, south, odd - 1, 2)
        gather(row, south, odd, 4)
        gather(row, here, 1, 8)
        gather(row, north, odd, 16)
        gather(row, north, odd - 1, 32)
        for x in range(w):
            row[x] = table[row[x]]
    return result


def turned(state: int, sixths: int) -> int:
    return (state << sixths | state >> (6 - sixths)) & 63


def case() -> Case:
    collide = np.tile(np.arange(256, dtype=np.uint8), (2, 1))
    for pair in (9, 18, 36):
        collide[:, pair] = turned(pair, 1), turned(pair, 5)
    collide[:, 21], collide[:, 42] = 42, 21
    for state in range(64):
        collide[:, 128 + state] = 128 + turned(state, 3)  # walls send particles back
    cells = uniform(1200, 2400, dtype=np.uint8, low=0, high=64)
    y, x = np.indices(cells.shape)
    cells[(y - 600) ** 2 + (x - 500) ** 2 < 100**2] = 128
    return Case([cells, collide], {"numba": with_numba}, tolerance=0)
