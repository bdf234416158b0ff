import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(q: Array, volume: Array, start: Array, neighbour: Array, area: Array, offset: Array, k: float) -> Array:
    cells, variables = q.shape
    gradient = np.empty((cells, variables, 3))
    for c in numba.prange(cells):
        # Unsigned indices need no test for wrapping around.
        first, last = np.uint32(start[c]), np.uint32(start[c + 1])
        half, smooth = 0.5 / volume[c], k * k * k * volume[c]
        for v in range(variables):
            own = q[c, v]
            x = y = z = above = below = 0.0
            for f in range(first, last):
                other = q[np.uint32(neighbour[f]), v]
                x += (own + other) * area[f, 0]
                y += (own + other) * area[f, 1]
                z += (own + other) * area[f, 2]
                above, below = max(above, other - own), min(below, other - own)
            x, y, z = half * x, half * y, half * z
            scale = 1.0
            for f in range(first, last):
                change = x * offset[f, 0] + y * offset[f, 1] + z * offset[f, 2]
                room = above if change > 0 else below
                common = room * (room + change) + smooth
                scale = min(scale, (common + room * change) / (common + 2 * change * change))
            gradient[c, v, 0], gradient[c, v, 1], gradient[c, v, 2] = scale * x, scale * y, scale * z
    return gradient


def case() -> Case:
    # Cells have four to six faces, as in a mesh of tetrahedra, prisms and hexahedra with a banded numbering.
    cells, variables = 90000, 5
    counts = uniform(cells, dtype=np.int32, low=4, high=7)
    start = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    owner = np.repeat(np.arange(cells), counts)
    faces = len(owner)
    neighbour = ((owner + uniform(faces, dtype=np.int64, low=-2000, high=2000)) % cells).astype(np.int32)
    # The area vectors of a closed cell add up to zero.
    area = uniform(faces, 3, dtype=np.float64)
    area -= (np.add.reduceat(area, start[:-1]) / counts[:, None])[owner]
    offset = 0.5 * area + uniform(faces, 3, dtype=np.float64, low=-0.1, high=0.1, seed=1)
    q = uniform(cells, variables, dtype=np.float64, low=0.5, high=2)
    volume = uniform(cells, dtype=np.float64, low=0.6, high=1.4, seed=1)
    return Case([q, volume, start, neighbour, area, offset, 0.3], {"numba": with_numba}, tolerance=1e-10)
