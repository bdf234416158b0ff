import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(pos: Array, cell: Array, start: Array, side: int, h: np.float32, mass: np.float32, rho: Array) -> Array:
    for p in prange(pos.shape[1]):
        total = np.float32(0)
        for dz in range(-1, 2):
            for dy in range(-1, 2):
                row = cell[p] + (dz * side + dy) * side
                # Unsigned indices spare Numba its test for negative ones.
                for q in range(np.uint64(start[row - 1]), np.uint64(start[row + 2])):
                    rx = pos[0, p] - pos[0, q]
                    ry = pos[1, p] - pos[1, q]
                    rz = pos[2, p] - pos[2, q]
                    w = max(np.float32(1) - (rx * rx + ry * ry + rz * rz) / (h * h), np.float32(0))
                    total += w * w * w
        rho[p] = mass * np.float32(1.5666815) / (h * h * h) * total
    return rho


def case() -> Case:
    count, side, h = 20_000, 16, 0.0625
    pos = uniform(3, count, low=h, high=(side - 1) * h)
    x, y, z = np.clip((pos / h).astype(np.int32), 1, side - 2)
    cell = (z * side + y) * side + x
    order = np.argsort(cell, kind="stable")
    pos, cell = np.ascontiguousarray(pos[:, order]), cell[order]
    start = np.searchsorted(cell, np.arange(side**3 + 1)).astype(np.int32)
    rho = np.empty(count, np.float32)
    peers = {
        "Numba": lambda pos, cell, start, side, h, mass: loops(
            pos, cell, start, side, np.float32(h), np.float32(mass), rho
        ),
    }
    return Case([pos, cell, start, side, h, 0.03], peers)
