import numpy as np
from numba import prange
from scipy.spatial import KDTree

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    pos: Array,
    charge: Array,
    kind: Array,
    c6: Array,
    c12: Array,
    first: Array,
    partner: Array,
    box: float,
    cutoff: float,
    parts: Array,
    force: Array,
) -> Array:
    atoms, threads = len(pos), len(parts)
    for thread in prange(threads):
        own = parts[thread]
        own[:] = 0
        for i in range(thread * atoms // threads, (thread + 1) * atoms // threads):
            x, y, z, q, k = pos[i, 0], pos[i, 1], pos[i, 2], charge[i], kind[i]
            fx = fy = fz = 0.0
            for e in range(first[i], first[i + 1]):
                j = partner[e]
                dx, dy, dz = x - pos[j, 0], y - pos[j, 1], z - pos[j, 2]
                dx -= box * np.rint(dx / box)
                dy -= box * np.rint(dy / box)
                dz -= box * np.rint(dz / box)
                r2 = dx * dx + dy * dy + dz * dz
                if r2 < cutoff * cutoff:
                    inv2 = 1 / r2
                    inv6 = inv2 * inv2 * inv2
                    f = (12 * c12[k, kind[j]] * inv6 - 6 * c6[k, kind[j]]) * inv6 * inv2
                    f += q * charge[j] * (inv2 * np.sqrt(inv2) - 1 / cutoff**3)
                    fx += f * dx
                    fy += f * dy
                    fz += f * dz
                    own[j, 0] -= f * dx
                    own[j, 1] -= f * dy
                    own[j, 2] -= f * dz
            own[i, 0] += fx
            own[i, 1] += fy
            own[i, 2] += fz
    for i in prange(atoms):
        for a in range(3):
            total = 0.0
            for thread in range(threads):
                total += parts[thread, i, a]
            force[i, a] = total
    return force


def case() -> Case:
    side, spacing, cutoff = 22, 1.08, 2.5
    atoms, box = side**3, side * spacing
    grid = np.indices((side, side, side)).reshape(3, -1).T
    pos = np.ascontiguousarray((grid + 0.5 + uniform(atoms, 3, dtype=np.float64, low=-0.1, high=0.1)) * spacing)
    pairs = KDTree(pos, boxsize=box).query_pairs(cutoff + 0.3, output_type="ndarray")
    pairs = pairs[np.lexsort((pairs[:, 1], pairs[:, 0]))]
    first = np.searchsorted(pairs[:, 0], np.arange(atoms + 1)).astype(np.int32)
    sigma = np.array([0.85, 0.9, 0.95, 1.0])
    sixth = ((sigma[:, None] + sigma) / 2) ** 6
    charge, kind = uniform(atoms, dtype=np.float64), uniform(atoms, dtype=np.int32, low=0, high=4, seed=1)
    parts, force = np.empty((2, atoms, 3)), np.empty((atoms, 3))
    return Case(
        [pos, charge, kind, 4 * sixth, 4 * sixth**2, first, pairs[:, 1].astype(np.int32), box, cutoff],
        {"Numba": lambda p, q, k, c6, c12, f, j, box, rc: loops(p, q, k, c6, c12, f, j, box, rc, parts, force)},
        tolerance=1e-10,
    )
