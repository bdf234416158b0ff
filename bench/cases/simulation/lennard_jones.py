import numpy as np
from numba import prange
from scipy.spatial import cKDTree

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(pos: Array, neighbours: Array, count: Array, box: float, force: Array) -> Array:
    for i in prange(len(count)):
        fx = fy = fz = 0.0
        x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
        for k in range(count[i]):
            j = np.uint32(neighbours[i, k])
            dx, dy, dz = x - pos[j, 0], y - pos[j, 1], z - pos[j, 2]
            dx -= box * np.rint(dx / box)
            dy -= box * np.rint(dy / box)
            dz -= box * np.rint(dz / box)
            r2 = dx * dx + dy * dy + dz * dz
            inv2 = 1 / r2
            inv6 = inv2 * inv2 * inv2
            scale = 48 * inv6 * (inv6 - 0.5) * inv2 if r2 < 6.25 else 0.0
            fx += scale * dx
            fy += scale * dy
            fz += scale * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz
    return force


def case() -> Case:
    side, spacing = 25, 1.08
    n, box = side**3, side * spacing
    sites = np.indices((side, side, side)).reshape(3, n).T
    pos = np.ascontiguousarray((sites + 0.5) * spacing + 0.08 * uniform(n, 3, dtype=np.float64))
    near = cKDTree(pos, boxsize=box).query_ball_point(pos, 2.8, return_sorted=True)
    count = np.array([len(row) - 1 for row in near], np.int32)
    neighbours = np.zeros((n, 96), np.int32)
    for i, row in enumerate(near):
        neighbours[i, : count[i]] = [j for j in row if j != i]
    force = np.empty_like(pos)
    return Case(
        [pos, neighbours, count, box],
        {"Numba": lambda pos, neighbours, count, box: loops(pos, neighbours, count, box, force)},
        1e-10,
    )
