import cv2
import numpy as np
import scipy.fft
import torch

from cases import Case, uniform


def case() -> Case:
    y = np.empty((500, 1024, 2), np.float32)
    peers = {
        "SciPy": lambda x: scipy.fft.fft(x.view(np.complex64)[..., 0], workers=2).view(np.float32).reshape(x.shape),
        "PyTorch": lambda x: torch.view_as_real(torch.fft.fft(torch.view_as_complex(torch.from_numpy(x)))),
        "OpenCV": lambda x: cv2.dft(x, y, cv2.DFT_ROWS),
    }
    return Case([uniform(500, 1024, 2)], peers)
