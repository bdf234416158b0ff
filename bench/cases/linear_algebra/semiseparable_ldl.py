import numpy as np

from cases import Array, Case, jit, uniform

# A constant rank lets the loops unroll, as the libraries for these matrices arrange with templates.
RANK = 8


@jit
def loops(diagonal: Array, u: Array, v: Array, decay: Array) -> tuple[Array, Array]:
    d, w = np.empty_like(diagonal), np.empty_like(v)
    s, su, last = np.zeros(RANK * RANK), np.empty(RANK), np.zeros(RANK)
    pivot = 0.0
    for n in range(diagonal.size):
        for j in range(RANK):
            su[j] = 0
        for i in range(RANK):
            scaled, fade, weight = pivot * last[i], decay[n, i], u[n, i]
            for j in range(RANK):
                entry = fade * decay[n, j] * (s[RANK * i + j] + scaled * last[j])
                s[RANK * i + j] = entry
                su[j] += weight * entry
        pivot = diagonal[n]
        for j in range(RANK):
            pivot -= su[j] * u[n, j]
        d[n] = pivot
        for j in range(RANK):
            last[j] = (v[n, j] - su[j]) / pivot
            w[n, j] = last[j]
    return d, w


def case() -> Case:
    # The covariance is that of four damped oscillators and white noise, sampled at uneven times.
    gaps = uniform(50000, dtype=np.float64, low=0.01, high=0.2)
    amplitudes, rates = np.array([1.0, 0.6, 0.3, 0.1]), np.array([0.05, 0.2, 0.5, 1.5])
    phases = np.outer(np.cumsum(gaps), [0.4, 1.3, 3.1, 7.0])
    v = np.hstack([np.cos(phases), np.sin(phases)])
    decay = np.exp(-np.outer(gaps, np.tile(rates, 2)))
    diagonal = amplitudes.sum() + uniform(50000, dtype=np.float64, low=0.05, high=0.1, seed=1)
    return Case([diagonal, v * np.tile(amplitudes, 2), v, decay], {"numba": loops}, tolerance=1e-9)
