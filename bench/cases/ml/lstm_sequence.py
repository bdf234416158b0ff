import torch

from cases import Array, Case, uniform


def case() -> Case:
    zeros, no_bias = torch.zeros(1, 16, 200), torch.zeros(800)

    def library(x: Array, *arrays: Array) -> torch.Tensor:
        weights = [torch.from_numpy(a).flatten(0, 1) for a in arrays] + [no_bias]
        with torch.no_grad():
            return torch.lstm(torch.from_numpy(x), (zeros, zeros), weights, True, 1, 0.0, False, False, False)[0]

    arguments = [uniform(60, 16, 120), uniform(4, 200, 120) / 10, uniform(4, 200, 200) / 10, uniform(4, 200)]
    return Case(arguments, {"PyTorch": library})
