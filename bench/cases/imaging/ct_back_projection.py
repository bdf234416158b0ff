import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(sinogram: Array, angles: Array, size: int) -> Array:
    views, cells = sinogram.shape
    cosines, sines = np.cos(angles), np.sin(angles)
    middle, centre, end = np.float32((size - 1) / 2), np.float32((cells - 1) / 2), np.float32(cells - 1)
    out = np.zeros((size, size), np.float32)
    for y in numba.prange(size):
        row = out[y]
        index, part = np.empty(size, np.uint32), np.empty(size, np.float32)
        for a in range(views):
            c, view, shifted = cosines[a], sinogram[a], sinogram[a, 1:]
            start = (np.float32(y) - middle) * sines[a] - middle * c + centre
            # The geometry has a loop of its own, which vectorizes even if the lookups do not.
            for x in range(size):
                t = min(max(start + np.float32(x) * c, np.float32(0)), end)
                cell = min(np.int32(t), np.int32(cells - 2))
                index[x], part[x] = cell, t - np.float32(cell)
            for x in range(size):
                low = view[index[x]]
                row[x] += low + part[x] * (shifted[index[x]] - low)
        for x in range(size):
            row[x] *= np.float32(np.pi / views)
    return out


def case() -> Case:
    angles = np.linspace(0, np.pi, 180, endpoint=False, dtype=np.float32)
    return Case([uniform(180, 367), angles, 256], {"Numba": with_numba}, tolerance=3e-4)
