import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, r: Array) -> Array:
    for f in prange(x.shape[0]):
        for lag in range(33):
            later = x[f, lag:]
            total = np.float32(0)
            for n in range(len(later)):
                total += later[n] * x[f, n]
            r[f, lag] = total
    return r


def by_fft(x: Array) -> torch.Tensor:
    spectrum = torch.fft.rfft(torch.from_numpy(x), 1024)
    result: torch.Tensor = torch.fft.irfft(spectrum.mul_(spectrum.conj().resolve_conj()))
    return result[:, :33]


def case() -> Case:
    r = np.empty((1000, 33), np.float32)
    return Case([uniform(1000, 960)], {"Numba": lambda x: loops(x, r), "PyTorch": by_fft})
