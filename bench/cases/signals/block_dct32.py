import numpy as np
import scipy.fft
import torch

from cases import Case, uniform


def case() -> Case:
    basis = scipy.fft.dct(np.eye(32, dtype=np.float32), norm="ortho")
    y = np.empty((45000, 32), np.float32)
    peers = {
        "NumPy": lambda x: np.matmul(x, basis, out=y),
        "PyTorch": lambda x: torch.mm(torch.from_numpy(x), torch.from_numpy(basis), out=torch.from_numpy(y)),
        "SciPy": lambda x: scipy.fft.dct(x, norm="ortho", workers=2),
    }
    return Case([uniform(45000, 32)], peers)
