import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(core: Array, integrals: Array, density: Array) -> tuple[Array, float]:
    n = len(core)
    fock = core.copy()
    for p in numba.prange(n):
        for q in range(n):
            for r in range(n):
                coulomb, exchange = 0.0, 0.0
                for s in range(n):
                    coulomb += integrals[p, q, r, s] * density[r, s]
                    exchange += integrals[p, q, r, s] * density[q, s]
                fock[p, q] += 2 * coulomb
                fock[p, r] -= exchange
    energy = 0.0
    for i in range(n):
        for j in range(n):
            energy += density[i, j] * (core[i, j] + fock[i, j])
    return fock, energy


def with_numpy(core: Array, integrals: Array, density: Array) -> tuple[Array, float]:
    n = len(core)
    coulomb = (integrals.reshape(n * n, n * n) @ density.ravel()).reshape(n, n)
    # A stack of matrix-vector products, so that the integrals are never transposed.
    exchange = (integrals @ density[:, :, None]).sum(1)[:, :, 0]
    fock = core + 2 * coulomb - exchange
    return fock, float(np.vdot(density, core + fock))


def case() -> Case:
    n, occupied = 48, 10
    factors = uniform(20, n, n, dtype=np.float64, low=-0.1, high=0.1)
    factors = factors + factors.transpose(0, 2, 1)
    integrals = np.ascontiguousarray(np.tensordot(factors, factors, (0, 0)))
    core, orbitals = uniform(n, n, dtype=np.float64), uniform(n, occupied, dtype=np.float64, low=-0.3, high=0.3)
    return Case([core + core.T, integrals, orbitals @ orbitals.T], {"numba": with_numba, "numpy": with_numpy}, 1e-10)
