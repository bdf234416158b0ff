import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

HOP = 4800
SOS = [
    [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585],
    [1, -2, 1, 1, -1.99004745483398, 0.99007225036621],
]


@parallel_jit
def loops(x: Array, sos: Array, gain: Array, energy: Array, lufs: Array) -> Array:
    for c in prange(x.shape[1]):
        p0 = p1 = q0 = q1 = 0.0
        for h in range(energy.shape[1]):
            total = 0.0
            for t in range(HOP):
                v = np.float64(x[h * HOP + t, c])
                y = sos[0, 0] * v + p0
                p0 = sos[0, 1] * v - sos[0, 4] * y + p1
                p1 = sos[0, 2] * v - sos[0, 5] * y
                z = sos[1, 0] * y + q0
                q0 = sos[1, 1] * y - sos[1, 4] * z + q1
                q1 = sos[1, 2] * y - sos[1, 5] * z
                total += z * z
            energy[c, h] = total
    for b in range(lufs.size):
        power = 0.0
        for channel in range(gain.size):
            for k in range(4):
                power += gain[channel] * energy[channel, b + k]
        lufs[b] = -0.691 + 10 * np.log10(power / (4 * HOP))
    return lufs


def case() -> Case:
    hops = 100
    gain = np.array([1, 1, 1, 0, 1.41, 1.41])
    energy, lufs = np.empty((gain.size, hops)), np.empty(hops - 3)
    x = uniform(hops * HOP, gain.size, low=-0.1, high=0.1)
    peers = {"Numba": lambda x, sos, gain: loops(x, sos, gain, energy, lufs)}
    return Case([x, np.array(SOS), gain], peers, tolerance=1e-8)
