import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

Y0, Y1, Y2, Y20, Y22 = (np.float32(v) for v in (0.28209479, 0.48860251, 1.09254843, 0.31539157, 0.54627422))
ZERO, HALF, ONE, TWO, FOUR = (np.float32(v) for v in (0, 0.5, 1, 2, 4))
BLOCK = 1024


@parallel_jit
def with_numba(centre: Array, camera: Array, harmonics: Array, d_colour: Array) -> tuple[Array, Array]:
    count = len(centre)
    d_harmonics, d_centre = np.empty_like(harmonics), np.empty_like(centre)
    # Flat views give the small dimensions constant strides.
    h, dh = harmonics.reshape(count * 27), d_harmonics.reshape(count * 27)
    for block in numba.prange((count + BLOCK - 1) // BLOCK):
        e = np.empty(9, np.float32)
        for n in range(block * BLOCK, min((block + 1) * BLOCK, count)):
            x, y, z = centre[n, 0] - camera[0], centre[n, 1] - camera[1], centre[n, 2] - camera[2]
            inverse = ONE / np.sqrt(x * x + y * y + z * z)
            x, y, z = x * inverse, y * inverse, z * inverse
            zonal, sectoral = Y20 * (TWO * z * z - x * x - y * y), Y22 * (x * x - y * y)
            basis = (Y0, -Y1 * y, Y1 * z, -Y1 * x, Y2 * x * y, -Y2 * y * z, zonal, -Y2 * x * z, sectoral)
            red, green, blue = HALF, HALF, HALF
            for k in range(9):
                at = 27 * n + 3 * k
                red += basis[k] * h[at]
                green += basis[k] * h[at + 1]
                blue += basis[k] * h[at + 2]
            red = d_colour[n, 0] if red > ZERO else ZERO
            green = d_colour[n, 1] if green > ZERO else ZERO
            blue = d_colour[n, 2] if blue > ZERO else ZERO
            for k in range(9):
                at = 27 * n + 3 * k
                e[k] = h[at] * red + h[at + 1] * green + h[at + 2] * blue
                dh[at], dh[at + 1], dh[at + 2] = basis[k] * red, basis[k] * green, basis[k] * blue
            dx = -Y1 * e[3] + Y2 * (y * e[4] - z * e[7]) + TWO * x * (Y22 * e[8] - Y20 * e[6])
            dy = -Y1 * e[1] + Y2 * (x * e[4] - z * e[5]) - TWO * y * (Y22 * e[8] + Y20 * e[6])
            dz = Y1 * e[2] - Y2 * (y * e[5] + x * e[7]) + FOUR * z * Y20 * e[6]
            radial = dx * x + dy * y + dz * z
            d_centre[n, 0] = (dx - radial * x) * inverse
            d_centre[n, 1] = (dy - radial * y) * inverse
            d_centre[n, 2] = (dz - radial * z) * inverse
    return d_harmonics, d_centre


def case() -> Case:
    count = 150_000
    harmonics = uniform(count, 9, 3, low=-0.3, high=0.3)
    harmonics[:, 0] = uniform(count, 3, low=-1.8, high=1.8, seed=2)  # some colours fall below zero
    camera = np.array([0.5, 1.5, -8], np.float32)
    centre = uniform(count, 3, low=-5, high=5)
    return Case([centre, camera, harmonics, uniform(count, 3, seed=1)], {"numba": with_numba})
