import numpy as np
from numba import prange
from scipy.spatial import KDTree

from cases import Array, Case, parallel_jit, uniform

F = np.float32


@parallel_jit
def loops(
    xyzq: Array,
    kind: Array,
    c6: Array,
    c12: Array,
    neighbours: Array,
    count: Array,
    box: float,
    cutoff: float,
    force: Array,
    energy: Array,
) -> tuple[Array, Array]:
    side, cutoff2 = F(box), F(cutoff * cutoff)
    k_rf, c_rf = F(0.5 / cutoff**3), F(1.5 / cutoff)
    for i in prange(xyzq.shape[0]):
        fx, fy, fz, e = F(0), F(0), F(0), F(0)
        for k in range(count[i]):
            j = neighbours[i, k]
            dx, dy, dz = xyzq[i, 0] - xyzq[j, 0], xyzq[i, 1] - xyzq[j, 1], xyzq[i, 2] - xyzq[j, 2]
            dx -= side * np.rint(dx / side)
            dy -= side * np.rint(dy / side)
            dz -= side * np.rint(dz / side)
            r2 = dx * dx + dy * dy + dz * dz
            if r2 < cutoff2:
                inv = F(1) / np.sqrt(r2)
                inv2 = inv * inv
                inv6 = inv2 * inv2 * inv2
                attraction = c6[kind[i], kind[j]] * inv6
                repulsion = c12[kind[i], kind[j]] * inv6 * inv6
                qq = xyzq[i, 3] * xyzq[j, 3]
                scale = (F(12) * repulsion - F(6) * attraction + qq * (inv - F(2) * k_rf * r2)) * inv2
                fx += scale * dx
                fy += scale * dy
                fz += scale * dz
                e += repulsion - attraction + qq * (inv + k_rf * r2 - c_rf)
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz
        energy[i] = F(0.5) * e
    return force, energy


def case() -> Case:
    cells, spacing, cutoff, skin = 20, 1.0625, 2.5, 0.3
    atoms, box = cells**3, cells * spacing
    position = (np.indices((cells,) * 3).reshape(3, -1).T + 0.5) * spacing + 0.1 * uniform(atoms, 3)
    lists = KDTree(position, boxsize=box).query_ball_point(position, cutoff + skin)
    count = np.array([len(near) - 1 for near in lists], np.int32)
    neighbours = np.zeros((atoms, 96), np.int32)
    for i, near in enumerate(lists):
        neighbours[i, : count[i]] = [j for j in near if j != i]
    kind = uniform(atoms, dtype=np.int32, low=0, high=4)
    xyzq = np.column_stack([position, np.array([0.8, -0.8, 0.4, -0.4])[kind]]).astype(F, order="C")
    sigma, epsilon = np.array([1.0, 0.9, 0.95, 0.85]), np.array([1.0, 0.5, 0.8, 0.6])
    sigma6, depth = (np.add.outer(sigma, sigma) / 2) ** 6, 4 * np.sqrt(np.outer(epsilon, epsilon))
    c6, c12 = (depth * sigma6).astype(F), (depth * sigma6**2).astype(F)
    outputs = np.empty((atoms, 3), F), np.empty(atoms, F)
    arguments: list[Array | float] = [xyzq, kind, c6, c12, neighbours, count, box, cutoff]
    # A pair right at the cutoff may fall on either side of it.
    return Case(arguments, {"Numba": lambda *given: loops(*(given + outputs))}, tolerance=1e-3)
