import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def wrapped(coordinate: float, cells: int) -> int:
    cell = int(np.floor(coordinate))
    return cell if 0 <= cell < cells else cell % cells  # few particles need the division


@parallel_jit
def with_numba(position: Array, velocity: Array, axis: Array, shift: Array, angle: float) -> Array:
    n = len(position)
    nx, ny, nz, _ = axis.shape
    axes = axis.reshape(-1, 3)
    home = np.empty(n, np.uint32)
    sums = np.zeros((2, len(axes), 4), np.float32)  # momentum and members, for each thread
    for half in numba.prange(2):
        for p in range(half * n // 2, (half + 1) * n // 2):
            x, y = wrapped(position[p, 0] + shift[0], nx), wrapped(position[p, 1] + shift[1], ny)
            home[p] = (x * ny + y) * nz + wrapped(position[p, 2] + shift[2], nz)
            cell = home[p]
            for c in range(3):
                sums[half, cell, c] += velocity[p, c]
            sums[half, cell, 3] += np.float32(1)
    mean = np.empty_like(axes)
    for k in numba.prange(len(axes)):
        members = max(sums[0, k, 3] + sums[1, k, 3], np.float32(1))
        for c in range(3):
            mean[k, c] = (sums[0, k, c] + sums[1, k, c]) / members
    cosine, sine, versine = np.float32(np.cos(angle)), np.float32(np.sin(angle)), np.float32(1 - np.cos(angle))
    for p in numba.prange(n):
        at = home[p]
        ax, ay, az = axes[at, 0], axes[at, 1], axes[at, 2]
        mx, my, mz = mean[at, 0], mean[at, 1], mean[at, 2]
        u, v, w = velocity[p, 0] - mx, velocity[p, 1] - my, velocity[p, 2] - mz
        along = versine * (ax * u + ay * v + az * w)
        velocity[p, 0] = mx + cosine * u + sine * (ay * w - az * v) + along * ax
        velocity[p, 1] = my + cosine * v + sine * (az * u - ax * w) + along * ay
        velocity[p, 2] = mz + cosine * w + sine * (ax * v - ay * u) + along * az
    return velocity


def case() -> Case:
    grid = (40, 30, 30)
    n = 10 * 40 * 30 * 30
    position = uniform(n, 3, low=0) * np.array(grid, np.float32)
    axis = np.random.default_rng(0).standard_normal((*grid, 3), np.float32)
    axis /= np.linalg.norm(axis, axis=-1, keepdims=True)
    shift = uniform(3, low=-0.5, high=0.5)
    return Case([position, uniform(n, 3, seed=1), axis, shift, float(np.radians(130))], {"numba": with_numba})
