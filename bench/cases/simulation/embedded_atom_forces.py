import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform

DENSITY_CUT, STRENGTH, PAIR_CUT = 4.400224, 1.896373, 3.25
C0, C1, C2 = 47.1346499, -33.7665655, 6.2541999


@jit
def nearest(d: float, box: float) -> float:
    return d - box * float(np.rint(d * (1 / box)))


@parallel_jit
def loops(position: Array, neighbours: Array, count: Array, box: float, slope: Array, force: Array) -> Array:
    for i in prange(len(position)):
        density = 0.0
        for k in range(count[i]):
            j = neighbours[i, k]
            dx = nearest(position[i, 0] - position[j, 0], box)
            dy = nearest(position[i, 1] - position[j, 1], box)
            dz = nearest(position[i, 2] - position[j, 2], box)
            gap = min(np.sqrt(dx * dx + dy * dy + dz * dz) - DENSITY_CUT, 0.0)
            density += gap * gap
        slope[i] = -0.5 * STRENGTH / np.sqrt(density)
    for i in prange(len(position)):
        fx = fy = fz = 0.0
        for k in range(count[i]):
            j = neighbours[i, k]
            dx = nearest(position[i, 0] - position[j, 0], box)
            dy = nearest(position[i, 1] - position[j, 1], box)
            dz = nearest(position[i, 2] - position[j, 2], box)
            r = np.sqrt(dx * dx + dy * dy + dz * dz)
            gap = min(r - PAIR_CUT, 0.0)
            pair = 2 * gap * (C0 + C1 * r + C2 * r * r) + gap * gap * (C1 + 2 * C2 * r)
            scale = (pair + 2 * min(r - DENSITY_CUT, 0.0) * (slope[i] + slope[j])) / r
            fx -= scale * dx
            fy -= scale * dy
            fz -= scale * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz
    return force


def case() -> Case:
    side, spacing, listed = 20, 3.1652, 4.9
    cells = np.indices((side, side, side)).reshape(3, -1).T
    sites = (2 * cells[:, None] + np.arange(2)[:, None]).reshape(-1, 3)  # tungsten's lattice, in half cells
    box = side * spacing
    position = (sites * spacing / 2 + uniform(len(sites), 3, dtype=np.float64, low=-0.25, high=0.25)) % box
    steps = np.indices((7, 7, 7)).reshape(3, -1).T - 3
    steps = steps[(steps % 2 == steps[:, :1] % 2).all(1) & steps.any(1) & ((steps**2).sum(1) <= 12)]
    others = (sites[:, None] + steps) % (2 * side)
    candidates = 2 * (others // 2 @ np.array([side * side, side, 1])) + others[..., 0] % 2
    d = position[:, None] - position[candidates]
    near = np.linalg.norm(d - box * np.rint(d / box), axis=2) < listed
    count = near.sum(1).astype(np.int32)
    order = np.argsort(~near, axis=1, kind="stable")[:, : count.max()]
    neighbours = np.ascontiguousarray(np.take_along_axis(candidates, order, 1), np.int32)
    slope, force = np.empty(len(sites)), np.empty_like(position)
    peers = {"Numba": lambda position, neighbours, count, box: loops(position, neighbours, count, box, slope, force)}
    return Case([position, neighbours, count, box], peers, tolerance=1e-9)
