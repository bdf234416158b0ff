import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

BANK = 32


@jit
def saturate(value: np.float32) -> np.float32:
    f = np.float32
    v = np.minimum(np.maximum(value, f(-3)), f(3))
    return f(v * (f(27) + v * v) / (f(27) + f(9) * v * v))


@parallel_jit
def with_numba(x: Array, cutoff: Array, resonance: Array, pole: Array) -> tuple[Array, Array]:
    samples, voices = x.shape
    f = np.float32
    y = np.empty_like(x)
    for bank in numba.prange((voices + BANK - 1) // BANK):
        lo = bank * BANK
        hi = min(lo + BANK, voices)
        # Each pole's saturated value is kept for the next sample, and the lanes run over voices.
        state, feedback = pole[:, lo:hi].copy(), resonance[lo:hi]
        shaped = np.empty((5, hi - lo), np.float32)
        gain = np.empty(hi - lo, np.float32)
        for k in range(4):
            for v in range(hi - lo):
                shaped[k + 1, v] = saturate(state[k, v])
        for t in range(samples):
            source, omega, out = x[t, lo:hi], cutoff[t, lo:hi], y[t, lo:hi]
            for v in range(hi - lo):
                gain[v] = omega[v] / (f(1) + f(0.5) * omega[v])
                shaped[0, v] = saturate(source[v] - f(4) * feedback[v] * state[3, v])
            for k in range(4):
                for v in range(hi - lo):
                    state[k, v] += gain[v] * (shaped[k, v] - shaped[k + 1, v])
                    shaped[k + 1, v] = saturate(state[k, v])
            for v in range(hi - lo):
                out[v] = state[3, v]
        pole[:, lo:hi] = state
    return pole, y


def case() -> Case:
    samples, voices = 9600, 64
    time = np.arange(samples)[:, None] / 48000
    # Each voice is a sawtooth under a falling filter envelope.
    saw = 2 * (time * uniform(voices, low=55, high=880) % 1) - 1
    hertz = 200 + uniform(voices, low=1000, high=6000, seed=1) * np.exp(-time / 0.08)
    arguments = [
        (1.5 * saw).astype(np.float32),
        (2 * np.pi * hertz / 48000).astype(np.float32),
        uniform(voices, low=0, high=0.8, seed=2),
        np.zeros((4, voices), np.float32),
    ]
    return Case(arguments, {"numba": with_numba})
