import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

SIDE = 32


@jit
def bin_of(coordinate: float) -> int:
    return min(max(int(coordinate * np.float32(SIDE)), 0), SIDE - 1)


@jit
def counting_sort(cell: Array, start: Array, order: Array) -> None:
    start[:] = 0
    for n in range(cell.size):
        start[cell[n] + 1] += 1
    for c in range(start.size - 1):
        start[c + 1] += start[c]
    cursor = start.copy()
    for n in range(cell.size):
        c = cell[n]
        order[cursor[c]] = n
        cursor[c] += 1


@parallel_jit
def loops(pos: Array, cell: Array, start: Array, order: Array, moved: Array) -> tuple[Array, Array, Array]:
    for n in prange(cell.size):
        cell[n] = (bin_of(pos[n, 2]) * SIDE + bin_of(pos[n, 1])) * SIDE + bin_of(pos[n, 0])
    counting_sort(cell, start, order)
    for n in prange(cell.size):
        source = order[n]
        for d in range(3):
            moved[n, d] = pos[source, d]
    return start, order, moved


def case() -> Case:
    count = 400_000
    cell, order, start = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(SIDE**3 + 1, np.int32)
    moved = np.empty((count, 3), np.float32)
    peers = {"Numba": lambda pos: loops(pos, cell, start, order, moved)}
    return Case([uniform(count, 3, low=0)], peers, tolerance=0)
