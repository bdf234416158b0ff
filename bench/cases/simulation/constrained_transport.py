import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(bx: Array, by: Array, bz: Array, v: Array, courant: float) -> tuple[Array, Array, Array]:
    nz, ny, nx = bx.shape
    fx, fy, fz = np.empty_like(bx), np.empty_like(bx), np.empty_like(bx)
    # Twice the EMF at the centres. Each inner loop writes one array, so that it vectorizes.
    for plane in numba.prange(nz - 2):
        k = plane + 1
        for j in range(1, ny - 1):
            u, w, s = v[0, k, j], v[1, k, j], v[2, k, j]
            x, y, north, z, up = bx[k, j], by[k, j], by[k, j + 1], bz[k, j], bz[k + 1, j]
            for i in range(nx - 1):
                fx[k, j, i] = s[i] * (y[i] + north[i]) - w[i] * (z[i] + up[i])
            for i in range(nx - 1):
                fy[k, j, i] = u[i] * (z[i] + up[i]) - s[i] * (x[i] + x[i + 1])
            for i in range(nx - 1):
                fz[k, j, i] = w[i] * (x[i] + x[i + 1]) - u[i] * (y[i] + north[i])
    # In the difference of two edge means the shared cells cancel, so the edges need no arrays.
    scale = np.float32(courant / 8)
    for plane in numba.prange(nz - 4):
        k = plane + 2
        for j in range(2, ny - 2):
            a, b, c, d = fz[k, j + 1], fz[k, j - 1], fy[k + 1, j], fy[k - 1, j]
            for i in range(nx - 4):
                p, q = i + 1, i + 2
                bx[k, j, q] -= scale * (a[q] + a[p] - b[q] - b[p] - c[q] - c[p] + d[q] + d[p])
            a, b, c, d = fx[k + 1, j], fx[k + 1, j - 1], fx[k - 1, j], fx[k - 1, j - 1]
            e, f = fz[k, j], fz[k, j - 1]
            for i in range(nx - 4):
                p, q, r = i + 1, i + 2, i + 3
                by[k, j, q] -= scale * (a[q] + b[q] - c[q] - d[q] - e[r] - f[r] + e[p] + f[p])
            a, b, c, d = fx[k, j + 1], fx[k - 1, j + 1], fx[k, j - 1], fx[k - 1, j - 1]
            e, f = fy[k, j], fy[k - 1, j]
            for i in range(nx - 4):
                p, q, r = i + 1, i + 2, i + 3
                bz[k, j, q] -= scale * (e[r] + f[r] - e[p] - f[p] - a[q] - b[q] + c[q] + d[q])
    return bx, by, bz


def case() -> Case:
    shape = (68, 100, 132)
    bx, by, bz = (uniform(*shape, seed=seed) for seed in range(3))
    return Case([bx, by, bz, uniform(3, *shape), 0.2], {"numba": with_numba}, restores=True)
