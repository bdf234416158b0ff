import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

ZERO, ONE = np.float32(0), np.float32(1)
BLOCK = 16


@parallel_jit
def with_numba(
    reflect: Array, transmit: Array, source_up: Array, source_down: Array, surface_albedo: Array, surface_source: Array
) -> tuple[Array, Array]:
    columns, layers, points = reflect.shape
    flux_up, flux_down = np.empty((columns, layers + 1), np.float32), np.empty((columns, layers + 1), np.float32)
    for block in numba.prange((columns + BLOCK - 1) // BLOCK):
        albedo, source = np.empty((layers + 1, points), np.float32), np.empty((layers + 1, points), np.float32)
        bounces, down = np.empty((layers, points), np.float32), np.empty(points, np.float32)
        for c in range(block * BLOCK, min((block + 1) * BLOCK, columns)):
            for g in range(points):
                albedo[layers, g], source[layers, g], down[g] = surface_albedo[c, g], surface_source[c, g], ZERO
            for k in range(layers - 1, -1, -1):
                r, t, rising, falling = reflect[c, k], transmit[c, k], source_up[c, k], source_down[c, k]
                a, a_below, s, s_below, b = albedo[k], albedo[k + 1], source[k], source[k + 1], bounces[k]
                for g in range(points):
                    b[g] = ONE / (ONE - r[g] * a_below[g])
                    a[g] = r[g] + t[g] * t[g] * a_below[g] * b[g]
                for g in range(points):
                    s[g] = rising[g] + t[g] * b[g] * (s_below[g] + a_below[g] * falling[g])
            flux_up[c, 0], flux_down[c, 0] = source[0].sum(), ZERO
            for k in range(layers):
                r, t, falling = reflect[c, k], transmit[c, k], source_down[c, k]
                a_below, s_below, b = albedo[k + 1], source[k + 1], bounces[k]
                total_up, total_down = ZERO, ZERO
                for g in range(points):
                    value = b[g] * (t[g] * down[g] + r[g] * s_below[g] + falling[g])
                    down[g] = value
                    total_up += a_below[g] * value + s_below[g]
                    total_down += value
                flux_up[c, k + 1], flux_down[c, k + 1] = total_up, total_down
    return flux_up, flux_down


def case() -> Case:
    columns, layers, points = 192, 60, 224  # the last are the spectral quadrature's points
    arguments = [
        uniform(columns, layers, points, low=0, high=0.08),
        uniform(columns, layers, points, low=0.8, high=0.92, seed=1),
        uniform(columns, layers, points, low=0, high=0.05, seed=2),
        uniform(columns, layers, points, low=0, high=0.1, seed=3),
        uniform(columns, points, low=0.05, high=0.7),
        uniform(columns, points, low=0, high=1, seed=1),
    ]
    return Case(arguments, {"numba": with_numba})
