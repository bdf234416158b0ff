import numpy as np
import torch

from cases import Case, uniform


def case() -> Case:
    g = np.empty((300, 300), np.float32)
    peers = {
        "NumPy": lambda x: np.matmul(x.T, x, out=g),
        "PyTorch": lambda x: torch.mm(torch.from_numpy(x).T, torch.from_numpy(x), out=torch.from_numpy(g)),
    }
    return Case([uniform(5000, 300)], peers)
