"""A small molecule with 5 occupied and 29 virtual orbitals."""

from itertools import combinations_with_replacement, permutations

import numpy as np

from cases import Array, Case, jit, uniform


@jit
def triple_energy(x: Array, level: float, virtual: Array) -> float:
    n = len(virtual)
    w = np.empty((n, n, n))
    for a in range(n):
        for b in range(n):
            for c in range(n):
                w[a, b, c] = (
                    x[0, a, b, c] + x[1, a, c, b] + x[2, b, a, c] + x[3, b, c, a] + x[4, c, a, b] + x[5, c, b, a]
                )
    total = 0.0
    for a in range(n):
        for b in range(n):
            for c in range(n):
                z = 4 * w[a, b, c] + w[b, c, a] + w[c, a, b] - 2 * (w[a, c, b] + w[b, a, c] + w[c, b, a])
                total += w[a, b, c] * z / (level - virtual[a] - virtual[b] - virtual[c])
    return total


def with_numba(t2: Array, ovvv: Array, ooov: Array, occupied: Array, virtual: Array) -> Array:
    o, v = len(occupied), len(virtual)
    # Side by side, the particle and hole terms are one matrix product.
    left = np.concatenate((ovvv, -t2.transpose(0, 2, 3, 1)), axis=3).reshape(o, v * v, v + o)
    right = np.concatenate((t2.transpose(1, 0, 3, 2), ooov), axis=2)
    x = np.empty((6, v * v, v))
    energy = 0.0
    for triple in combinations_with_replacement(range(o), 3):
        done: dict[tuple[int, ...], int] = {}
        for slot, (i, j, k) in enumerate(permutations(triple)):
            if done.setdefault((i, j, k), slot) == slot:
                np.matmul(left[i], right[j, k], out=x[slot])
            else:
                x[slot] = x[done[i, j, k]]
        energy += len(done) / 3 * triple_energy(x.reshape(6, v, v, v), sum(occupied[i] for i in triple), virtual)
    return np.array(energy)


def case() -> Case:
    o, v = 5, 29
    t2 = uniform(o, o, v, v, dtype=np.float64, low=-0.01, high=0.01)
    arguments = [
        t2 + t2.transpose(1, 0, 3, 2),
        uniform(o, v, v, v, dtype=np.float64, low=-0.05, high=0.05),
        uniform(o, o, o, v, dtype=np.float64, low=-0.05, high=0.05),
        np.linspace(-1.4, -0.5, o),
        np.linspace(0.2, 4, v),
    ]
    return Case(arguments, {"numba and numpy": with_numba}, tolerance=1e-10)
