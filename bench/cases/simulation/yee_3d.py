import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    ex: Array,
    ey: Array,
    ez: Array,
    hx: Array,
    hy: Array,
    hz: Array,
    material: Array,
    decay: Array,
    gain: Array,
    courant: float,
) -> tuple[Array, ...]:
    nx, ny, nz = material.shape
    c = np.float32(courant)
    for i in prange(nx - 1):
        for j in range(ny - 1):
            # One loop for each component, so that each vectorizes.
            for k in range(nz - 1):
                hx[i, j, k] -= c * (ez[i, j + 1, k] - ez[i, j, k] - ey[i, j, k + 1] + ey[i, j, k])
            for k in range(nz - 1):
                hy[i, j, k] -= c * (ex[i, j, k + 1] - ex[i, j, k] - ez[i + 1, j, k] + ez[i, j, k])
            for k in range(nz - 1):
                hz[i, j, k] -= c * (ey[i + 1, j, k] - ey[i, j, k] - ex[i, j + 1, k] + ex[i, j, k])
    for i in prange(1, nx - 1):
        a, b = np.empty(nz, np.float32), np.empty(nz, np.float32)
        for j in range(1, ny - 1):
            for k in range(nz):
                a[k], b[k] = decay[material[i, j, k]], gain[material[i, j, k]]
            for n in range(nz - 2):
                k = n + 1
                ex[i, j, k] = a[k] * ex[i, j, k] + b[k] * (hz[i, j, k] - hz[i, j - 1, k] - hy[i, j, k] + hy[i, j, n])
            for n in range(nz - 2):
                k = n + 1
                ey[i, j, k] = a[k] * ey[i, j, k] + b[k] * (hx[i, j, k] - hx[i, j, n] - hz[i, j, k] + hz[i - 1, j, k])
            for n in range(nz - 2):
                k = n + 1
                curl = hy[i, j, k] - hy[i - 1, j, k] - hx[i, j, k] + hx[i, j - 1, k]
                ez[i, j, k] = a[k] * ez[i, j, k] + b[k] * curl
    return ex, ey, ez, hx, hy, hz


def case() -> Case:
    side, courant = 100, 0.5
    fields = [uniform(side, side, side, seed=seed) for seed in range(6)]
    radius = np.sqrt(((np.indices((side, side, side)) - side / 2) ** 2).sum(0))
    material = np.digitize(radius, [15, 25, 35]).astype(np.uint8)
    permittivity, loss = np.array([12, 4, 2.2, 1], np.float32), np.array([1e-4, 1e-5, 1e-5, 0], np.float32)
    decay, gain = (1 - loss) / (1 + loss), courant / permittivity / (1 + loss)
    return Case([*fields, material, decay, gain, courant], {"Numba": loops})
