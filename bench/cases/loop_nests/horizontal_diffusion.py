import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def laplacian(u: Array, i: int, j: int, k: int) -> np.float32:
    return np.float32(np.float32(4) * u[i, j, k] - (u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k]))


@jit
def limited(flux: np.float32, rise: np.float32) -> np.float32:
    return np.float32(0) if flux * rise > 0 else flux


@parallel_jit
def with_numba(coefficient: Array, u: Array) -> Array:
    nx, ny, nz = coefficient.shape
    o = np.empty_like(coefficient)
    # Laplacians are computed again where they are needed, so that there is one pass and no scratch array.
    for x in numba.prange(nx):
        i = x + 2
        for y in range(ny):
            j = y + 2
            for k in range(nz):
                here, centre = u[i, j, k], laplacian(u, i, j, k)
                east = limited(laplacian(u, i + 1, j, k) - centre, u[i + 1, j, k] - here)
                west = limited(centre - laplacian(u, i - 1, j, k), here - u[i - 1, j, k])
                north = limited(laplacian(u, i, j + 1, k) - centre, u[i, j + 1, k] - here)
                south = limited(centre - laplacian(u, i, j - 1, k), here - u[i, j - 1, k])
                o[x, y, k] = here - coefficient[x, y, k] * (east - west + north - south)
    return o


def case() -> Case:
    nx, ny, nz = 192, 160, 80
    arguments = [uniform(nx, ny, nz, low=0.01, high=0.03), uniform(nx + 4, ny + 4, nz)]
    return Case(arguments, {"numba": with_numba})
