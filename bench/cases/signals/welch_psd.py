import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from cases import Array, Case, uniform


def density(power: Array, window: Array, rate: float, segments: int) -> Array:
    psd: Array = (power[:, 0::2] + power[:, 1::2]) / (rate * (window @ window) * segments)
    psd[:, 1:-1] *= 2
    return psd


# scipy.signal.welch gives the same, but takes one segment at a time.
def with_scipy(x: Array, window: Array, rate: float) -> Array:
    frames = sliding_window_view(x, 256, axis=1)[:, ::128]
    centred = frames - frames.mean(-1, keepdims=True)
    centred *= window
    parts = fft.rfft(centred, workers=2).view(np.float32)
    return density(np.einsum("cgk,cgk->ck", parts, parts), window, rate, frames.shape[1])


def with_torch(x: Array, window: Array, rate: float) -> Array:
    frames = torch.from_numpy(x).unfold(1, 256, 128)
    centred = (frames - frames.mean(-1, keepdim=True)).mul_(torch.from_numpy(window))
    power = torch.view_as_real(torch.fft.rfft(centred)).flatten(2).square_().sum(1)
    return density(power.numpy(), window, rate, frames.shape[1])


def case() -> Case:
    window = signal.get_window("hann", 256).astype(np.float32)
    return Case([uniform(64, 15000), window, 250.0], {"SciPy": with_scipy, "PyTorch": with_torch})
