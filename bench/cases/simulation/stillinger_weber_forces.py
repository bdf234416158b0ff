import numba
import numpy as np
from scipy.spatial import KDTree

from cases import Array, Case, parallel_jit, uniform

CUTOFF, DECAY, STRENGTH = 3.77118, 2.51412, 45.5343


@parallel_jit
def with_numba(position: Array, count: Array, neighbour: Array, box: float) -> Array:
    n, most = neighbour.shape
    forces = np.zeros((2, n, 3))  # one copy for each thread
    for half in numba.prange(2):
        force = forces[half]
        atom, unit = np.empty(most, np.int64), np.empty((most, 3))
        inverse, fade, pull = np.empty(most), np.empty(most), np.empty(most)
        for i in range(half * n // 2, (half + 1) * n // 2):
            close = 0
            for a in range(count[i]):
                j = neighbour[i, a]
                square = 0.0
                for c in range(3):
                    d = position[j, c] - position[i, c]
                    d -= box * np.rint(d / box)
                    unit[close, c] = d
                    square += d * d
                if square < CUTOFF * CUTOFF:
                    r = np.sqrt(square)
                    atom[close], inverse[close] = j, 1 / r
                    fade[close], pull[close] = np.exp(DECAY / (r - CUTOFF)), DECAY / (r - CUTOFF) ** 2
                    for c in range(3):
                        unit[close, c] /= r
                    close += 1
            for a in range(close):
                for b in range(a + 1, close):
                    cosine = unit[a, 0] * unit[b, 0] + unit[a, 1] * unit[b, 1] + unit[a, 2] * unit[b, 2]
                    bend, radial = cosine + 1 / 3, STRENGTH * fade[a] * fade[b]
                    energy, slope = radial * bend * bend, 2 * radial * bend
                    for c in range(3):
                        unit_a, unit_b = unit[a, c], unit[b, c]
                        on_a = energy * pull[a] * unit_a - slope * (unit_b - cosine * unit_a) * inverse[a]
                        on_b = energy * pull[b] * unit_b - slope * (unit_a - cosine * unit_b) * inverse[b]
                        force[atom[a], c] += on_a
                        force[atom[b], c] += on_b
                        force[i, c] -= on_a + on_b
    total: Array = forces[0] + forces[1]
    return total


def case() -> Case:
    cells, spacing, skin = 12, 5.431, 0.6
    face_centred = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
    diamond = np.concatenate([face_centred, face_centred + 0.25])
    sites = (np.indices((cells,) * 3).reshape(3, -1, 1).transpose(1, 2, 0) + diamond).reshape(-1, 3) * spacing
    box = cells * spacing
    position = np.ascontiguousarray((sites + uniform(len(sites), 3, dtype=np.float64, low=-0.15, high=0.15)) % box)
    near = KDTree(position, boxsize=box).query_ball_point(position, CUTOFF + skin)
    count = np.array([len(atoms) - 1 for atoms in near], np.int32)
    neighbour = np.zeros((len(position), count.max()), np.int32)
    for i, atoms in enumerate(near):
        neighbour[i, : count[i]] = [j for j in atoms if j != i]
    return Case([position, count, neighbour, box], {"numba": with_numba}, tolerance=1e-9)
