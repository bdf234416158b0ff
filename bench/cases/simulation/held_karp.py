import numpy as np

from cases import Array, Case, jit, uniform

FAR = 1_000_000_000


@jit
def loops(depot: Array, dist: Array, best: Array) -> int:
    sets, n = best.shape
    best[:] = FAR
    for s in range(1, sets):
        for j in range(n):
            if s == 1 << j:
                best[s, j] = depot[j]
            elif (s >> j) & 1:
                rest = s ^ (1 << j)
                shortest = np.int32(FAR)
                for k in range(n):
                    shortest = min(shortest, np.int32(best[rest, k] + dist[j, k]))
                best[s, j] = shortest
    return int((best[sets - 1] + depot).min())


def case() -> Case:
    n = 16
    points = uniform(n + 1, 2, low=0, high=1000)
    lengths = np.linalg.norm(points[:, None] - points, axis=2).round().astype(np.int32)
    best = np.empty((1 << n, n), np.int32)
    peers = {"Numba": lambda depot, dist, _sets: np.int32(loops(depot, dist, best))}
    return Case([lengths[0, 1:].copy(), lengths[1:, 1:].copy(), 1 << n], peers, tolerance=0)
