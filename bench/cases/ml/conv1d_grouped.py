import torch
from torch.nn import functional

from cases import Array, Case, uniform


def library(x: Array, w: Array, bias: Array) -> torch.Tensor:
    signal, weights = torch.from_numpy(x).flatten(1, 2), torch.from_numpy(w).flatten(0, 1)
    return functional.conv1d(signal, weights, torch.from_numpy(bias).flatten(), groups=4).view(4, 4, 48, -1)


def case() -> Case:
    return Case([uniform(4, 4, 48, 1008), uniform(4, 48, 48, 9), uniform(4, 48)], {"PyTorch": library})
