import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

LENGTH = 40


@parallel_jit
def with_numba(target: Array, response: Array) -> tuple[Array, Array]:
    frames = len(target)
    pulses, gain = np.empty((frames, 4), np.int32), np.empty(frames)
    for f in numba.prange(frames):
        h = response[f]
        d, sign, phi = np.empty(LENGTH), np.empty(LENGTH), np.empty((LENGTH, LENGTH))
        for i in range(LENGTH):
            total = 0.0
            for n in range(LENGTH - i):
                total += target[f, n + i] * h[n]
            d[i], sign[i] = abs(total), -1.0 if total < 0 else 1.0
        # Each diagonal of the correlation matrix is a running sum.
        for lag in range(LENGTH):
            total = 0.0
            for n in range(LENGTH - lag):
                total += h[n] * h[n + lag]
                i = LENGTH - 1 - n
                phi[i, i - lag] = phi[i - lag, i] = sign[i] * sign[i - lag] * total
        best_square, best_energy = -1.0, 1.0
        last = np.empty(LENGTH)
        for p in range(0, LENGTH, 5):
            for q in range(1, LENGTH, 5):
                two = phi[p, p] + phi[q, q] + 2 * phi[p, q]
                for s in range(LENGTH):
                    last[s] = phi[s, s] + 2 * (phi[p, s] + phi[q, s])
                for r in range(2, LENGTH, 5):
                    three = two + phi[r, r] + 2 * (phi[p, r] + phi[q, r])
                    partial = d[p] + d[q] + d[r]
                    for e in range(16):
                        s = 5 * (e // 2) + 3 + e % 2
                        correlation, energy = partial + d[s], three + last[s] + 2 * phi[r, s]
                        if correlation * correlation * best_energy > best_square * energy:
                            best_square, best_energy = correlation * correlation, energy
                            gain[f] = correlation / energy
                            pulses[f, 0], pulses[f, 1], pulses[f, 2], pulses[f, 3] = p, q, r, s
    return pulses, gain


def case() -> Case:
    frames = 600
    n = np.arange(LENGTH)
    # The weighted synthesis filter rings at one formant.
    decay = uniform(frames, 1, dtype=np.float64, low=0.7, high=0.93)
    formant = uniform(frames, 1, dtype=np.float64, low=0.2, high=1.5, seed=1)
    return Case([uniform(frames, LENGTH, dtype=np.float64), decay**n * np.cos(formant * n)], {"numba": with_numba})
