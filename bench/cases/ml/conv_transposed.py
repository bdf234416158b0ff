import torch
from torch.nn import functional

from cases import Array, Case, uniform


def library(x: Array, w: Array, bias: Array) -> torch.Tensor:
    return functional.conv_transpose2d(torch.from_numpy(x), torch.from_numpy(w), torch.from_numpy(bias), stride=2)


def case() -> Case:
    return Case([uniform(4, 96, 24, 24), uniform(96, 48, 4, 4), uniform(48)], {"PyTorch": library})
