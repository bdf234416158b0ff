import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(
    strain: Array, plastic: Array, accumulated: Array, bulk: float, shear: float, yield_stress: float, hardening: float
) -> tuple[Array, Array, Array, Array]:
    points = len(strain)
    stress, tangent = np.empty((points, 6)), np.empty((points, 6, 6))
    for p in numba.prange(points):
        xx, yy, zz = strain[p, 0] - plastic[p, 0], strain[p, 1] - plastic[p, 1], strain[p, 2] - plastic[p, 2]
        dilation = xx + yy + zz
        # A tuple stays in registers, where an array would be allocated.
        trial = (
            2 * shear * (xx - dilation / 3),
            2 * shear * (yy - dilation / 3),
            2 * shear * (zz - dilation / 3),
            shear * (strain[p, 3] - plastic[p, 3]),
            shear * (strain[p, 4] - plastic[p, 4]),
            shear * (strain[p, 5] - plastic[p, 5]),
        )
        squares = 0.0
        for i in range(3):
            squares += trial[i] ** 2 + 2 * trial[i + 3] ** 2
        mises = np.sqrt(1.5 * squares)
        excess = mises - yield_stress - hardening * accumulated[p]
        kept, softening = 1.0, 0.0
        if excess > 0:
            slip = excess / (3 * shear + hardening)
            ratio = slip / mises
            kept = 1 - 3 * shear * ratio
            softening = 9 * shear * shear * (1 / (3 * shear + hardening) - ratio) / (mises * mises)
            for i in range(3):
                plastic[p, i] += 1.5 * ratio * trial[i]
                plastic[p, i + 3] += 3 * ratio * trial[i + 3]
            accumulated[p] += slip
        lame = bulk - 2 * shear * kept / 3
        for i in range(6):
            stress[p, i] = kept * trial[i] + (bulk * dilation if i < 3 else 0.0)
            for j in range(6):
                tangent[p, i, j] = (lame if i < 3 and j < 3 else 0.0) - softening * trial[i] * trial[j]
            tangent[p, i, i] += shear * kept * (2 if i < 3 else 1)
    return plastic, accumulated, stress, tangent


def case() -> Case:
    points = 8 * 6000  # hexahedra with eight Gauss points
    strain = 1.4e-3 * uniform(points, 6, dtype=np.float64)  # about half of the points yield
    plastic = 2e-4 * uniform(points, 6, dtype=np.float64, seed=1)
    plastic[:, :3] -= plastic[:, :3].mean(axis=1, keepdims=True)  # plastic flow keeps the volume
    accumulated = uniform(points, dtype=np.float64, low=0, high=2e-3)
    steel = [175e3, 80.8e3, 250.0, 2e3]  # in MPa
    return Case([strain, plastic, accumulated, *steel], {"numba": with_numba}, tolerance=1e-10, restores=True)
