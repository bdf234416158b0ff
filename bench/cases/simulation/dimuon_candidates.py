import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(
    events: int, offsets: Array, pt: Array, eta: Array, phi: Array, charge: Array, resonance: float
) -> Array:
    mass = np.empty(events, np.float32)
    target, zero, one, two = np.float32(resonance), np.float32(0), np.float32(1), np.float32(2)
    for e in numba.prange(events):
        nearest, best = np.float32(1e30), zero  # finite, since fast math assumes so
        for a in range(offsets[e], offsets[e + 1]):
            for b in range(a + 1, offsets[e + 1]):
                if charge[a] != charge[b]:
                    growth = np.exp(eta[a] - eta[b])
                    m = np.sqrt(max(pt[a] * pt[b] * (growth + one / growth - two * np.cos(phi[a] - phi[b])), zero))
                    if abs(m - target) < nearest:
                        nearest, best = abs(m - target), m
        mass[e] = best
    return mass


def case() -> Case:
    events = 100000
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.poisson(2.6, events))]).astype(np.int64)
    muons = int(offsets[-1])
    pt = (5 + rng.exponential(20, muons)).astype(np.float32)
    eta, phi = uniform(muons, low=-2.4, high=2.4), uniform(muons, low=-np.pi, high=np.pi, seed=1)
    charge = rng.choice(np.array([-1, 1], np.int8), muons)
    return Case([events, offsets, pt, eta, phi, charge, 91.1876], {"numba": with_numba})
