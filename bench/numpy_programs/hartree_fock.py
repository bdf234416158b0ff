"""Damped restricted Hartree-Fock iterations in an orthonormal basis."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 32
    h = 0.03 * rng.standard_normal((n, n))
    b = 0.01 * rng.standard_normal((40, n, n))
    b = b + b.transpose(0, 2, 1)
    return h + h.T + np.diag(np.linspace(-10, 6, n)), np.ascontiguousarray(np.tensordot(b, b, (0, 0))), 8


def program(hcore: Array, eri: Array, n_occ: int, cycles: int = 25) -> tuple[Any, Array]:
    dens = np.zeros_like(hcore)
    energy = 0.0
    for _ in range(cycles):
        coulomb = np.einsum("pqrs,rs->pq", eri, dens)
        exchange = np.einsum("prqs,rs->pq", eri, dens)
        fock = hcore + 2 * coulomb - exchange
        energy = np.sum(dens * (hcore + fock))
        levels, orbitals = np.linalg.eigh(fock)
        occ = orbitals[:, :n_occ]
        dens = 0.3 * dens + 0.7 * occ @ occ.T
    return energy, dens


def for_numba(hcore: Array, eri: Array, n_occ: int, cycles: int = 25) -> tuple[Any, Array]:
    n = len(hcore)
    dens = np.zeros((n, n))
    fock = np.empty((n, n))
    energy = 0.0
    for _ in range(cycles):
        for p in prange(n):
            for q in range(n):
                g = 0.0
                for r in range(n):
                    for s in range(n):
                        g += (2 * eri[p, q, r, s] - eri[p, r, q, s]) * dens[r, s]
                fock[p, q] = hcore[p, q] + g
        energy = np.sum(dens * (hcore + fock))
        levels, orbitals = np.linalg.eigh(fock)
        occ = np.ascontiguousarray(orbitals[:, :n_occ])
        dens = 0.3 * dens + 0.7 * (occ @ occ.T)
    return energy, dens
