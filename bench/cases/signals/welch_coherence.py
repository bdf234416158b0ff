import functools

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from cases import Array, Case, uniform

HANN = signal.get_window("hann", 256)


def spectra(x: Array) -> Array:
    segments = sliding_window_view(x, 256, axis=-1)[..., ::128, :]
    centred = segments - segments.mean(-1, keepdims=True)
    centred *= HANN
    return np.asarray(fft.rfft(centred, workers=2))


def with_scipy(x: Array, reference: Array) -> Array:
    a, b = spectra(x), spectra(reference)
    dot = functools.partial(np.linalg.vecdot, axis=-2)
    return np.asarray(np.abs(dot(a, b)) ** 2 / (dot(a, a).real * dot(b, b).real))


def torch_spectra(x: Array) -> torch.Tensor:
    segments = torch.from_numpy(x).unfold(-1, 256, 128)
    spectrum: torch.Tensor = torch.fft.rfft((segments - segments.mean(-1, keepdim=True)).mul_(torch.from_numpy(HANN)))
    return spectrum


def with_torch(x: Array, reference: Array) -> torch.Tensor:
    a, b = torch_spectra(x), torch_spectra(reference)
    cross = (a * b.conj()).sum(-2)
    pxx, pyy = (torch.view_as_real(v).square().sum(-3).sum(-1) for v in (a, b))
    return cross.abs().square() / (pxx * pyy)


def case() -> Case:
    reference = uniform(15360, dtype=np.float64)
    x = uniform(32, 15360, dtype=np.float64) + signal.lfilter([0.5], [1, -0.7], reference)
    return Case([x, reference], {"SciPy": with_scipy, "PyTorch": with_torch}, tolerance=1e-9)
