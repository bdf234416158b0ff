import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(wanted: Array, points: Array) -> tuple[Array, float]:
    n, dimensions = points.shape
    axes = np.ascontiguousarray(points.T)  # so that the loops over partners are dense
    moved = np.empty_like(points)
    stress = 0.0
    for i in numba.prange(n):
        row = np.zeros(n, np.float32)
        for d in range(dimensions):
            own = axes[d, i]
            for j in range(n):
                row[j] += (own - axes[d, j]) * (own - axes[d, j])
        misfit = np.float32(0)
        for j in range(n):
            distance = np.sqrt(row[j])
            misfit += (wanted[i, j] - distance) * (wanted[i, j] - distance)
            row[j] = wanted[i, j] / max(distance, np.float32(1e-20))
        stress += 0.5 * float(misfit)  # whole rows meet each pair twice
        for d in range(dimensions):
            own, total = axes[d, i], np.float32(0)
            for j in range(n):
                total += row[j] * (own - axes[d, j])
            moved[i, d] = total / n
    return moved, stress


def case() -> Case:
    n = 1800
    squares = np.zeros((n, n), np.float32)
    for feature in uniform(8, n):
        squares += (feature[:, None] - feature) ** 2
    return Case([np.sqrt(squares), uniform(n, 3)], {"numba": with_numba})
