import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def slope(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    return np.float32(9 / 8) * (c - b) - np.float32(1 / 24) * (d - a)


@parallel_jit
def loops(
    vx: Array, vz: Array, sxx: Array, szz: Array, sxz: Array, buoyancy: Array, lam: Array, mu: Array, dt_dx: float
) -> tuple[Array, ...]:
    height, width = vx.shape
    step = np.float32(dt_dx)
    # Counting from zero shows Numba that no index is negative, so that it can vectorize.
    for row in prange(height - 4):
        z = row + 2
        for column in range(width - 4):
            x = column + 2
            fx = slope(sxx[z, x - 1], sxx[z, x], sxx[z, x + 1], sxx[z, x + 2])
            fx += slope(sxz[z - 2, x], sxz[z - 1, x], sxz[z, x], sxz[z + 1, x])
            fz = slope(sxz[z, x - 2], sxz[z, x - 1], sxz[z, x], sxz[z, x + 1])
            fz += slope(szz[z - 1, x], szz[z, x], szz[z + 1, x], szz[z + 2, x])
            vx[z, x] += step * buoyancy[z, x] * fx
            vz[z, x] += step * buoyancy[z, x] * fz
    for row in prange(height - 4):
        z = row + 2
        for column in range(width - 4):
            x = column + 2
            exx = slope(vx[z, x - 2], vx[z, x - 1], vx[z, x], vx[z, x + 1])
            ezz = slope(vz[z - 2, x], vz[z - 1, x], vz[z, x], vz[z + 1, x])
            shear = slope(vx[z - 1, x], vx[z, x], vx[z + 1, x], vx[z + 2, x])
            shear += slope(vz[z, x - 1], vz[z, x], vz[z, x + 1], vz[z, x + 2])
            pressure, rigidity = lam[z, x] * (exx + ezz), mu[z, x]
            sxx[z, x] += step * (pressure + np.float32(2) * rigidity * exx)
            szz[z, x] += step * (pressure + np.float32(2) * rigidity * ezz)
            sxz[z, x] += step * rigidity * shear
    return vx, vz, sxx, szz, sxz


def case() -> Case:
    fields = [uniform(701, 2001, seed=seed) for seed in range(5)]
    medium = [uniform(701, 2001, low=0.8, high=1.2, seed=seed) for seed in range(5, 8)]
    return Case([*fields, *medium, 0.2], {"Numba": loops})
