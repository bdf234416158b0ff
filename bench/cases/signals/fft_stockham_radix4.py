import numpy as np
import scipy.fft
import torch

from cases import Array, Case, uniform


def with_scipy(x: Array, w: Array) -> Array:
    spectrum: Array = scipy.fft.fft(x.view(np.complex64)[..., 0], workers=torch.get_num_threads())
    return spectrum.view(np.float32).reshape(x.shape)


def with_torch(x: Array, w: Array) -> Array:
    # With out=, PyTorch transforms into a new tensor and then copies it.
    spectrum: Array = torch.view_as_real(torch.fft.fft(torch.view_as_complex(torch.from_numpy(x)))).numpy()
    return spectrum


def case() -> Case:
    w = np.exp(-2j * np.pi * np.arange(1024) / 1024).astype(np.complex64).view(np.float32).reshape(1024, 2)
    return Case([uniform(1024, 1024, 2), w], {"SciPy": with_scipy, "PyTorch": with_torch})
