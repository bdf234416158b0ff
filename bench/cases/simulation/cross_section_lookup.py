import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(
    energy: Array,
    material: Array,
    members: Array,
    nuclide: Array,
    density: Array,
    grid: Array,
    table: Array,
    bracket: Array,
    log_lowest: float,
    log_step: float,
) -> Array:
    sigma = np.zeros((len(energy), 5))
    for p in numba.prange(len(energy)):
        e, m = energy[p], material[p]
        slot = min(max(int((np.log(e) - log_lowest) / log_step), 0), bracket.shape[1] - 2)
        for k in range(members[m]):
            u = nuclide[m, k]
            at = bracket[u, slot]
            for g in range(at + 1, bracket[u, slot + 1] + 1):
                at += grid[u, g] <= e
            fraction = (e - grid[u, at]) / (grid[u, at + 1] - grid[u, at])
            amount = density[m, k]
            for r in range(5):
                sigma[p, r] += amount * (table[u, at, r] + fraction * (table[u, at + 1, r] - table[u, at, r]))
    return sigma


def case() -> Case:
    particles, nuclides, points, bins = 25_000, 68, 4000, 2000
    low, high = float(np.log(1e-5)), float(np.log(2e7))  # in eV
    lethargy = np.sort(uniform(nuclides, points, dtype=np.float64, low=low, high=high))
    lethargy[:, 0], lethargy[:, -1] = low, high
    edges = np.linspace(low, high, bins + 1)
    bracket = np.array([np.searchsorted(row, edges, "right") - 1 for row in lethargy]).clip(0, points - 2)
    members = np.array([34, 5, 4, 4, 27, 21, 21, 9], np.int32)  # fuel, cladding, water and steels
    nuclide = np.argsort(uniform(len(members), nuclides))[:, :34].astype(np.int32)
    arguments: list[Array | float] = [
        np.exp(uniform(particles, dtype=np.float64, low=low, high=high)),
        uniform(particles, dtype=np.int32, low=0, high=len(members), seed=1),
        members,
        nuclide,
        uniform(*nuclide.shape, dtype=np.float64, low=0, high=0.05),
        np.exp(lethargy),
        uniform(nuclides, points, 5, dtype=np.float64, low=0, high=20),
        bracket.astype(np.int32),
        low,
        (high - low) / bins,
    ]
    return Case(arguments, {"numba": with_numba}, tolerance=1e-10)
