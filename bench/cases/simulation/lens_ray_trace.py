import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BLOCK = 256


@parallel_jit
def with_numba(
    origin: Array, direction: Array, curvature: Array, thickness: Array, aperture: Array, index: Array
) -> tuple[Array, Array, Array]:
    rays = origin.shape[1]
    spot, path, passed = np.empty((2, rays)), np.empty(rays), np.empty(rays, np.uint8)
    for block in numba.prange((rays + BLOCK - 1) // BLOCK):
        a, b = block * BLOCK, min((block + 1) * BLOCK, rays)
        x, y, z = origin[0, a:b].copy(), origin[1, a:b].copy(), origin[2, a:b].copy()
        u, v, w = direction[0, a:b].copy(), direction[1, a:b].copy(), direction[2, a:b].copy()
        optical, alive = np.zeros(b - a), np.ones(b - a, np.int64)
        # A block of rays meets each surface together; lost rays go along under a mask, so that the loop vectorizes.
        for s in range(len(curvature)):
            c, gap, rim = curvature[s], thickness[s], aperture[s] ** 2
            medium, ratio = index[s], index[s] / index[s + 1]
            for r in range(b - a):
                px, py, pz, dx, dy, dz = x[r], y[r], z[r], u[r], v[r], w[r]
                f = c * (px * px + py * py + pz * pz) - 2 * pz
                g = dz - c * (px * dx + py * dy + pz * dz)
                incident = g * g - c * f
                refracted = 1 - ratio * ratio * (1 - incident)
                cosine = np.sqrt(abs(incident))
                distance, bend = f / (g + cosine), np.sqrt(abs(refracted)) - ratio * cosine
                px, py, pz = px + distance * dx, py + distance * dy, pz + distance * dz
                x[r], y[r], z[r] = px, py, pz - gap
                u[r], v[r] = ratio * dx - bend * c * px, ratio * dy - bend * c * py
                w[r] = ratio * dz + bend * (1 - c * pz)
                optical[r] += medium * distance
                alive[r] &= (incident > 0) & (refracted > 0) & (px * px + py * py <= rim)
        for r in range(b - a):
            rest = -z[r] / w[r]
            spot[0, a + r] = x[r] + rest * u[r] if alive[r] else 0.0
            spot[1, a + r] = y[r] + rest * v[r] if alive[r] else 0.0
            path[a + r] = optical[r] + index[-1] * rest if alive[r] else 0.0
            passed[a + r] = alive[r]
    return spot, path, passed


def case() -> Case:
    rays = 200_000
    # A double Gauss lens in millimetres, with the stop as its sixth surface.
    curvature = 1 / np.array([56, 150, 37, np.inf, 23, np.inf, -27, np.inf, -37, 190, -70])
    thickness = np.array([8.5, 0.5, 13, 4, 14, 13, 4, 11, 0.5, 7, 58])
    aperture = np.array([29, 28, 24, 21, 15, 11, 14, 17, 19, 21, 21], np.float64)
    index = np.array([1, 1.61, 1, 1.62, 1.60, 1, 1, 1.60, 1.62, 1, 1.62, 1])
    origin = 13 * uniform(3, rays, dtype=np.float64)
    origin[2] = -5
    direction = 0.12 * uniform(3, rays, dtype=np.float64, seed=1)
    direction[2] = np.sqrt(1 - direction[0] ** 2 - direction[1] ** 2)
    return Case([origin, direction, curvature, thickness, aperture, index], {"numba": with_numba}, tolerance=1e-10)
