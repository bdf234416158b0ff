import torch
from torch.nn import functional

from cases import Array, Case, uniform


def with_torch(x: Array, gamma: Array, beta: Array) -> torch.Tensor:
    channels_last = torch.from_numpy(x).permute(0, 3, 1, 2)
    normed = functional.group_norm(channels_last, 32, torch.from_numpy(gamma), torch.from_numpy(beta), 1e-5)
    return functional.silu(normed, inplace=True).permute(0, 2, 3, 1)


def case() -> Case:
    arguments = [uniform(2, 64, 64, 320, low=-2, high=3), uniform(320, low=0.5, high=1.5), uniform(320, seed=1)]
    return Case(arguments, {"PyTorch": with_torch})
