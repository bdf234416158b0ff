import numpy as np
import scipy.signal
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, flipped: Array, y: Array) -> Array:
    for c in prange(y.shape[0]):
        for n in range(y.shape[1]):
            window = x[c, 4 * n :]
            total = np.float32(0)
            for k in range(len(flipped)):
                total += flipped[k] * window[k]
            y[c, n] = total
    return y


def case() -> Case:
    channels, samples, taps = 8, 96000, 64
    h = scipy.signal.firwin(taps, 0.22).astype(np.float32)
    flipped = h[::-1].copy()
    weights = torch.from_numpy(flipped).repeat(channels, 1, 1)
    y = np.empty((channels, (samples - taps) // 4 + 1), np.float32)
    peers = {
        "Numba": lambda x, _: loops(x, flipped, y),
        "PyTorch": lambda x, _: torch.nn.functional.conv1d(torch.from_numpy(x), weights, stride=4, groups=channels),
    }
    return Case([uniform(channels, samples), h], peers)
