import torch
from torch.nn import functional

from cases import Array, Case, uniform


def library(x: Array, w: Array, bias: Array) -> torch.Tensor:
    return functional.conv3d(torch.from_numpy(x), torch.from_numpy(w), torch.from_numpy(bias)).relu_()


def case() -> Case:
    return Case([uniform(2, 16, 14, 30, 30), uniform(32, 16, 3, 3, 3), uniform(32)], {"PyTorch": library})
