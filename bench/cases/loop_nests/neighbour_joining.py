"""A tree of 450 taxa."""

import numpy as np

from cases import Array, Case, jit, uniform


@jit
def with_numba(distance: Array, joins: int) -> tuple[Array, Array]:
    # A step is too short to be worth threads.
    d, total = distance.copy(), distance.sum(1)
    pair, branch = np.empty((joins, 2), np.int32), np.empty((joins, 2))
    for step in range(joins):
        live = len(d) - step
        best, high, low = 1e300, 0, 0
        for i in range(1, live):
            # Counting vectorizes where a search does not, and few rows improve on the best so far.
            bar, better = best + total[i], 0
            for j in range(i):
                better += (live - 2) * d[i, j] - total[j] < bar
            if better:
                for j in range(i):
                    q = (live - 2) * d[i, j] - total[i] - total[j]
                    if q < best:
                        best, high, low = q, i, j
        gap = d[high, low]
        pair[step, 0], pair[step, 1] = low, high
        branch[step, 0] = (gap + (total[low] - total[high]) / (live - 2)) / 2
        branch[step, 1] = gap - branch[step, 0]
        joined = 0.0
        for k in range(live):
            merged = (d[low, k] + d[high, k] - gap) / 2
            total[k] += merged - d[low, k] - d[high, k]
            d[low, k] = merged
            joined += merged
        total[low] = joined
        for k in range(live):
            d[k, low] = d[low, k]
        for k in range(live):
            d[high, k] = d[live - 1, k]
        d[high, high] = 0
        for k in range(live):
            d[k, high] = d[high, k]
        total[high] = total[live - 1]
    return pair, branch


def case() -> Case:
    traits = uniform(450, 12, dtype=np.float64)
    distance = abs(traits[:, None] - traits).sum(2)
    # Among the last four nodes the criterion ties exactly, so rounding would pick the pair.
    return Case([distance, len(distance) - 4], {"numba": with_numba}, tolerance=1e-9)
