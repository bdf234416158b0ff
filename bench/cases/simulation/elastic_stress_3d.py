import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def slope(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    return np.float32(9 / 8) * (c - b) - np.float32(1 / 24) * (d - a)


@parallel_jit
def loops(stress: Array, vx: Array, vy: Array, vz: Array, lam: Array, mu: Array, step: float) -> Array:
    depth, height, width = mu.shape
    dt = np.float32(step)
    for z in prange(2, depth - 2):
        for y in range(2, height - 2):
            for i in range(width - 4):  # from zero, so that Numba sees no negative index and vectorizes
                x = i + 2
                xx = slope(vx[z, y, x - 2], vx[z, y, x - 1], vx[z, y, x], vx[z, y, x + 1])
                yy = slope(vy[z, y - 2, x], vy[z, y - 1, x], vy[z, y, x], vy[z, y + 1, x])
                zz = slope(vz[z - 2, y, x], vz[z - 1, y, x], vz[z, y, x], vz[z + 1, y, x])
                xy = slope(vx[z, y - 1, x], vx[z, y, x], vx[z, y + 1, x], vx[z, y + 2, x])
                xy += slope(vy[z, y, x - 1], vy[z, y, x], vy[z, y, x + 1], vy[z, y, x + 2])
                xz = slope(vx[z - 1, y, x], vx[z, y, x], vx[z + 1, y, x], vx[z + 2, y, x])
                xz += slope(vz[z, y, x - 1], vz[z, y, x], vz[z, y, x + 1], vz[z, y, x + 2])
                yz = slope(vy[z - 1, y, x], vy[z, y, x], vy[z + 1, y, x], vy[z + 2, y, x])
                yz += slope(vz[z, y - 1, x], vz[z, y, x], vz[z, y + 1, x], vz[z, y + 2, x])
                bulk = dt * lam[z, y, x] * (xx + yy + zz)
                shear = dt * mu[z, y, x]
                stress[0, z, y, x] += bulk + np.float32(2) * shear * xx
                stress[1, z, y, x] += bulk + np.float32(2) * shear * yy
                stress[2, z, y, x] += bulk + np.float32(2) * shear * zz
                stress[3, z, y, x] += shear * xy
                stress[4, z, y, x] += shear * xz
                stress[5, z, y, x] += shear * yz
    return stress


def case() -> Case:
    shape = (84, 104, 124)
    velocities = [uniform(*shape, seed=seed) for seed in range(3)]
    moduli = [uniform(*shape, low=1, high=2, seed=seed) for seed in (3, 4)]
    return Case([uniform(6, *shape), *velocities, *moduli, 0.1], {"Numba": loops})
