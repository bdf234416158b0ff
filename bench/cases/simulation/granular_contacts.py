import numba
import numpy as np
from scipy.spatial import KDTree

from cases import Array, Case, parallel_jit, uniform

NORMAL, TANGENT, DAMPING, FRICTION = 2000.0, 570.0, 5.0, 0.5


@parallel_jit
def contacts(
    x: Array, v: Array, spin: Array, radius: Array, start: Array, neighbour: Array, dt: float, shear: Array
) -> tuple[Array, Array, Array]:
    force, torque = np.empty_like(x), np.empty_like(x)
    for i in numba.prange(radius.size):
        fx = fy = fz = tx = ty = tz = 0.0
        ri = radius[i]
        for p in range(start[i], start[i + 1]):
            j = neighbour[p]
            rj = radius[j]
            dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
            square = dx * dx + dy * dy + dz * dz
            if square >= (ri + rj) * (ri + rj):
                shear[p, 0] = shear[p, 1] = shear[p, 2] = 0.0
                continue
            distance = np.sqrt(square)
            overlap = ri + rj - distance
            nx, ny, nz = dx / distance, dy / distance, dz / distance
            wx = ri * spin[i, 0] + rj * spin[j, 0]
            wy = ri * spin[i, 1] + rj * spin[j, 1]
            wz = ri * spin[i, 2] + rj * spin[j, 2]
            ux = v[i, 0] - v[j, 0] - (wy * nz - wz * ny)
            uy = v[i, 1] - v[j, 1] - (wz * nx - wx * nz)
            uz = v[i, 2] - v[j, 2] - (wx * ny - wy * nx)
            patch = np.sqrt(overlap * ri * rj / (ri + rj))
            push = max(patch * (NORMAL * overlap - DAMPING * (ux * nx + uy * ny + uz * nz)), 0.0)
            sx, sy, sz = shear[p, 0] + dt * ux, shear[p, 1] + dt * uy, shear[p, 2] + dt * uz
            along = sx * nx + sy * ny + sz * nz
            sx, sy, sz = sx - along * nx, sy - along * ny, sz - along * nz
            stiffness = TANGENT * patch
            pull = stiffness * np.sqrt(sx * sx + sy * sy + sz * sz)
            if pull > FRICTION * push:
                kept = FRICTION * push / pull
                sx, sy, sz = kept * sx, kept * sy, kept * sz
            shear[p, 0], shear[p, 1], shear[p, 2] = sx, sy, sz
            fx += push * nx - stiffness * sx
            fy += push * ny - stiffness * sy
            fz += push * nz - stiffness * sz
            tx += stiffness * (ny * sz - nz * sy)
            ty += stiffness * (nz * sx - nx * sz)
            tz += stiffness * (nx * sy - ny * sx)
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz
        torque[i, 0], torque[i, 1], torque[i, 2] = ri * tx, ri * ty, ri * tz
    return shear, force, torque


def case() -> Case:
    # A shaken close packing, in which about half of the listed pairs touch.
    sites = np.indices((36, 36, 36)).reshape(3, -1).T
    sites = sites[sites.sum(axis=1) % 2 == 0]
    n = len(sites)
    x = np.ascontiguousarray(sites / np.sqrt(2) + uniform(n, 3, dtype=np.float64, low=-0.03, high=0.03))
    pairs = KDTree(x).query_pairs(1.08, output_type="ndarray")
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    pairs = pairs[np.lexsort((pairs[:, 1], pairs[:, 0]))]
    start = np.searchsorted(pairs[:, 0], np.arange(n + 1)).astype(np.int32)
    v, spin = uniform(n, 3, dtype=np.float64, seed=1), uniform(n, 3, dtype=np.float64, seed=2)
    radius = uniform(n, dtype=np.float64, low=0.48, high=0.52)
    shear = uniform(len(pairs), 3, dtype=np.float64, low=-0.03, high=0.03)
    arguments: list[Array | float] = [x, v, spin, radius, start, pairs[:, 1].astype(np.int32), 1e-3, shear]
    return Case(arguments, {"numba": contacts}, tolerance=1e-9, restores=True)
