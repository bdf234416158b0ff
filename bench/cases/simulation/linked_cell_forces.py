import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(pos: Array, count: Array, box: float, cutoff: float, force: Array, energy: Array) -> tuple[Array, Array]:
    side = len(count)
    zero, one, reach = np.float32(0), np.float32(1), np.float32(cutoff * cutoff)
    for x in prange(side):
        force[x] = 0
        energy[x] = 0
        for y in range(side):
            for z in range(side):
                for k in range(27):
                    u, v, w = x + k // 9 - 1, y + k // 3 % 3 - 1, z + k % 3 - 1
                    sx, sy, sz = np.float32(u // side * box), np.float32(v // side * box), np.float32(w // side * box)
                    u, v, w = u % side, v % side, w % side
                    others = count[u, v, w]
                    for i in range(count[x, y, z]):
                        px, py, pz = pos[x, y, z, 0, i] - sx, pos[x, y, z, 1, i] - sy, pos[x, y, z, 2, i] - sz
                        fx = fy = fz = e = zero
                        for j in range(others):
                            dx, dy, dz = px - pos[u, v, w, 0, j], py - pos[u, v, w, 1, j], pz - pos[u, v, w, 2, j]
                            r2 = dx * dx + dy * dy + dz * dz
                            inv2 = one / r2 if zero < r2 < reach else zero
                            inv6 = inv2 * inv2 * inv2
                            push = np.float32(48) * inv6 * (inv6 - np.float32(0.5)) * inv2
                            fx += push * dx
                            fy += push * dy
                            fz += push * dz
                            e += inv6 * (inv6 - one)
                        force[x, y, z, 0, i] += fx
                        force[x, y, z, 1, i] += fy
                        force[x, y, z, 2, i] += fz
                        energy[x, y, z, i] += e + e
    return force, energy


def case() -> Case:
    side, row, box, cutoff, capacity = 9, 22, 23.5, 2.5, 32
    sites = np.indices((row, row, row)).reshape(3, -1).T
    atoms = ((sites + 0.5 + 0.12 * uniform(row**3, 3)) * (box / row)).astype(np.float32)
    pos, count = np.zeros((side, side, side, 3, capacity), np.float32), np.zeros((side, side, side), np.int32)
    for atom, (x, y, z) in zip(atoms, (atoms * (side / box)).astype(int), strict=True):
        pos[x, y, z, :, count[x, y, z]] = atom
        count[x, y, z] += 1
    force, energy = np.empty_like(pos), np.empty((side, side, side, capacity), np.float32)
    return Case(
        [pos, count, box, cutoff],
        {"Numba": lambda pos, count, box, cutoff: loops(pos, count, box, cutoff, force, energy)},
        tolerance=2e-3,  # rounding may put a pair on either side of the cutoff
    )
