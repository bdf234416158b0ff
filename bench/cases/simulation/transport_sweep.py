import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def sweep(source: Array, material: Array, total: Array, c: Array, weight: Array, flux: Array) -> None:
    depth, height, width = source.shape
    angles = weight.size
    below, front, left = np.zeros((height, width, angles)), np.empty((width, angles)), np.empty(angles)
    cx, cy, cz = c[0], c[1], c[2]
    for z in range(depth):
        front[:] = 0
        for y in range(height):
            left[:] = 0
            for x in range(width):
                q, sigma = source[z, y, x], total[material[z, y, x]]
                scalar = 0.0
                for a in range(angles):
                    i, j, k = left[a], front[x, a], below[y, x, a]
                    psi = (q + cx[a] * i + cy[a] * j + cz[a] * k) / (sigma + cx[a] + cy[a] + cz[a])
                    left[a], front[x, a], below[y, x, a] = 2 * psi - i, 2 * psi - j, 2 * psi - k
                    scalar += weight[a] * psi
                flux[z, y, x] = scalar


@parallel_jit
def by_group(source: Array, material: Array, total: Array, cosine: Array, weight: Array, h: float) -> Array:
    flux = np.empty_like(source)
    for g in numba.prange(source.shape[0]):
        sweep(source[g], material, total[:, g], 2 * cosine / h, weight, flux[g])
    return flux


def case() -> Case:
    groups, brick = 8, (20, 24, 28)
    # A product quadrature: six Gauss points in the polar cosine by eight even azimuths.
    nodes, weights = np.polynomial.legendre.leggauss(12)
    mu, azimuth = np.repeat(nodes[6:], 8), np.tile((np.arange(8) + 0.5) * np.pi / 16, 6)
    cosine = np.stack([np.sqrt(1 - mu**2) * np.cos(azimuth), np.sqrt(1 - mu**2) * np.sin(azimuth), mu])
    source = uniform(groups, *brick, dtype=np.float64, low=0.5, high=1)
    material = uniform(*brick, dtype=np.uint8, low=0, high=5)
    total = uniform(5, groups, dtype=np.float64, low=0.2, high=2)
    weight = np.repeat(weights[6:], 8) / 64
    return Case([source, material, total, cosine, weight, 0.25], {"numba": by_group}, tolerance=1e-10)
