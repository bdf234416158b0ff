import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def matrix_free(psi: Array, bond: Array, coupling: Array, anisotropy: float) -> Array:
    out = np.empty_like(psi)
    first, second = bond[:, 0].astype(np.uint64), bond[:, 1].astype(np.uint64)
    one = np.uint64(1)
    total = coupling.sum()
    for index in numba.prange(psi.size):
        # Unsigned indices spare the test for negative ones, and a weight of zero spares a branch.
        s = np.uint64(index)
        opposed = hops = 0.0
        for b in range(coupling.size):
            weight = coupling[b] * np.int64(((s >> first[b]) ^ (s >> second[b])) & one)
            opposed += weight
            hops += weight * psi[s ^ ((one << first[b]) | (one << second[b]))]
        out[s] = anisotropy / 4 * (total - 2 * opposed) * psi[s] + hops / 2
    return out


def case() -> Case:
    # A periodic ladder of nine rungs.
    spins = 18
    legs = [(i, (i + 2) % spins) for i in range(spins)]
    rungs = [(i, i + 1) for i in range(0, spins, 2)]
    bond = np.array(legs + rungs, np.int32)
    coupling = uniform(len(bond), dtype=np.float64, low=0.8, high=1.2)
    return Case([uniform(1 << spins, dtype=np.float64), bond, coupling, 0.6], {"numba": matrix_free}, tolerance=1e-12)
