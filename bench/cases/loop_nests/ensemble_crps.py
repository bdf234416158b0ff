import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(members: Array, observed: Array, area: Array) -> tuple[Array, float]:
    count, rows, columns = members.shape
    crps = np.empty_like(observed)
    weighted = 0.0
    for y in numba.prange(rows):
        error, spread = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
        for m in range(count):
            here = members[m, y]
            for x in range(columns):
                error[x] += abs(here[x] - observed[y, x])
            # Four members in one pass save loads and stores of the sums.
            for n in range(0, m - 3, 4):
                a, b, c, d = members[n, y], members[n + 1, y], members[n + 2, y], members[n + 3, y]
                for x in range(columns):
                    value = here[x]
                    spread[x] += abs(value - a[x]) + abs(value - b[x]) + abs(value - c[x]) + abs(value - d[x])
            for n in range(m - m % 4, m):
                other = members[n, y]
                for x in range(columns):
                    spread[x] += abs(here[x] - other[x])
        zonal = np.float32(0)
        for x in range(columns):
            score = error[x] / np.float32(count) - spread[x] / np.float32(count * (count - 1))
            crps[y, x] = score
            zonal += score
        weighted += area[y] * zonal
    return crps, weighted / (columns * area.sum())


def with_sorting(members: Array, observed: Array, area: Array) -> tuple[Array, float]:
    # The sum over pairs is a weighted sum of the order statistics.
    count = len(members)
    misses = np.subtract(members.transpose(1, 2, 0), observed[..., None], order="C")
    misses.sort()
    weights = np.arange(1 - count, count, 2, dtype=np.float32) / (count * (count - 1))
    crps = np.abs(misses).mean(axis=2) - misses @ weights
    return crps, area @ crps.mean(axis=1) / area.sum()


def case() -> Case:
    # The ensemble has 51 members on a global grid of one degree.
    climate = 280 + 20 * uniform(181, 360)
    members = climate + 3 * uniform(51, 181, 360)
    observed = climate + 3 * uniform(181, 360, seed=1)
    area = np.cos(np.radians(np.arange(-90, 91))).astype(np.float32)
    return Case([members, observed, area], {"numba": loops, "numpy": with_sorting})
