import numpy as np

from cases import Array, Case, jit, uniform


@jit
def separation(pos: Array, i: int, j: int, box: float) -> tuple[float, float, float]:
    x, y, z = pos[i, 0] - pos[j, 0], pos[i, 1] - pos[j, 1], pos[i, 2] - pos[j, 2]
    return x - box * np.rint(x / box), y - box * np.rint(y / box), z - box * np.rint(z / box)


# Angles share atoms, so prange would race.
@jit
def loops(
    pos: Array, atoms: Array, stiffness: Array, rest_cos: Array, box: float, force: Array, energy: Array
) -> tuple[Array, Array]:
    force.fill(0)
    for a in range(atoms.shape[0]):
        i, j, k = atoms[a, 0], atoms[a, 1], atoms[a, 2]
        u, v = separation(pos, i, j, box), separation(pos, k, j, box)
        uu = u[0] * u[0] + u[1] * u[1] + u[2] * u[2]
        vv = v[0] * v[0] + v[1] * v[1] + v[2] * v[2]
        inverse = 1 / np.sqrt(uu * vv)
        cosine = inverse * (u[0] * v[0] + u[1] * v[1] + u[2] * v[2])
        strain = cosine - rest_cos[a]
        slope = stiffness[a] * strain
        energy[a] = 0.5 * slope * strain
        for d in range(3):
            on_i = slope * (cosine / uu * u[d] - inverse * v[d])
            on_k = slope * (cosine / vv * v[d] - inverse * u[d])
            force[i, d] += on_i
            force[k, d] += on_k
            force[j, d] -= on_i + on_k
    return force, energy


def case() -> Case:
    chains, beads, side = 1000, 100, 50.0
    bonds = uniform(chains, beads, 3, dtype=np.float64)
    bonds /= np.linalg.norm(bonds, axis=2, keepdims=True)
    pos = (uniform(chains, 1, 3, low=0, high=side) + bonds.cumsum(axis=1)).reshape(-1, 3) % side
    first = np.arange(chains * beads).reshape(chains, beads)[:, :-2].reshape(-1, 1)
    atoms = (first + np.arange(3)).astype(np.int32)
    stiffness = uniform(len(atoms), dtype=np.float64, low=20, high=60)
    rest_cos = uniform(len(atoms), dtype=np.float64, low=-0.6, high=-0.3, seed=1)
    force, energy = np.empty_like(pos), np.empty_like(stiffness)
    peers = {"Numba": lambda pos, atoms, k, rest, box: loops(pos, atoms, k, rest, box, force, energy)}
    return Case([pos, atoms, stiffness, rest_cos, side], peers, tolerance=1e-9)
