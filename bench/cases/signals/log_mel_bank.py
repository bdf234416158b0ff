import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def squares(pairs: Array, power: Array) -> None:
    for i in prange(len(power)):
        power[i] = pairs[2 * i] * pairs[2 * i] + pairs[2 * i + 1] * pairs[2 * i + 1]


def case() -> Case:
    frames, bins, bands = 3000, 257, 80
    edges = 700 * ((1 + 8000 / 700) ** np.linspace(0, 1, bands + 2) - 1)
    hertz = np.linspace(0, 8000, bins)
    triangles = np.array([np.interp(hertz, edges[m : m + 3], [0, 1, 0]) for m in range(bands)], np.float32)
    power, mel = np.empty((frames, bins), np.float32), np.empty((frames, bands), np.float32)

    def with_numpy(spectrum: Array, bank: Array) -> Array:
        squares(spectrum.ravel(), power.ravel())
        np.matmul(power, bank.T, out=mel)
        np.log(np.maximum(mel, 1e-10, out=mel), out=mel)
        return mel

    def pytorch(spectrum: Array, bank: Array) -> Array:
        re, im = torch.from_numpy(spectrum).unbind(-1)
        energy = torch.mul(re, re, out=torch.from_numpy(power)).addcmul_(im, im)
        torch.mm(energy, torch.from_numpy(bank).T, out=torch.from_numpy(mel)).clamp_(min=1e-10).log_()
        return mel

    return Case([uniform(frames, bins, 2), triangles], {"Numba and NumPy": with_numpy, "PyTorch": pytorch})
