import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

BLOCK = 128


@jit
def correct(old: Array, first: Array, second: Array, wi: float, wj: float, length: float) -> None:
    for m in range(old.shape[1]):
        x, y, z = first[0, m] - second[0, m], first[1, m] - second[1, m], first[2, m] - second[2, m]
        u, v, w = old[0, m], old[1, m], old[2, m]
        multiplier = (length * length - x * x - y * y - z * z) / (2 * (wi + wj) * (u * x + v * y + w * z))
        first[0, m] += wi * multiplier * u
        first[1, m] += wi * multiplier * v
        first[2, m] += wi * multiplier * w
        second[0, m] -= wj * multiplier * u
        second[1, m] -= wj * multiplier * v
        second[2, m] -= wj * multiplier * w


@parallel_jit
def with_numba(sweeps: int, before: Array, moved: Array, inverse_mass: Array, length: Array) -> Array:
    molecules = len(moved)
    position = np.empty_like(moved)
    for block in numba.prange((molecules + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        n = min(BLOCK, molecules - start)
        # One molecule's corrections form a serial chain, so a transposed block puts molecules in the lanes.
        old, now = np.empty((3, 3, n)), np.empty((3, 3, n))
        for m in range(n):
            for k in range(3):
                for x in range(3):
                    old[k, x, m] = before[start + m, k // 2, x] - before[start + m, min(k + 1, 2), x]
                    now[k, x, m] = moved[start + m, k, x]
        for _ in range(sweeps):
            for bond in range(3):
                i, j = bond // 2, min(bond + 1, 2)
                correct(old[bond], now[i], now[j], inverse_mass[i], inverse_mass[j], length[bond])
        for m in range(n):
            for k in range(3):
                for x in range(3):
                    position[start + m, k, x] = now[k, x, m]
    return position


def case() -> Case:
    # The geometry is that of TIP3P, in ångströms.
    molecules, bond, half_angle = 33000, 0.9572, np.radians(104.52 / 2)
    across, along = bond * np.sin(half_angle), bond * np.cos(half_angle)
    shape = np.array([[0, 0, 0], [across, along, 0], [-across, along, 0]])
    orientation = np.linalg.qr(uniform(molecules, 3, 3, dtype=np.float64)).Q
    before = shape @ orientation + uniform(molecules, 1, 3, dtype=np.float64, low=0, high=100)
    moved = before + uniform(molecules, 3, 3, dtype=np.float64, low=-0.04, high=0.04, seed=1)
    inverse_mass, length = 1 / np.array([15.999, 1.008, 1.008]), np.array([bond, bond, 2 * across])
    return Case([12, before, moved, inverse_mass, length], {"numba": with_numba}, tolerance=1e-11)
