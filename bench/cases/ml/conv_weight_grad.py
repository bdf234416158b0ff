import torch

from cases import Array, Case, uniform


def case() -> Case:
    weights = torch.zeros(96, 3, 3, 64).permute(0, 3, 1, 2)

    def library(x: Array, dy: Array) -> torch.Tensor:
        image, grad = (torch.from_numpy(a).permute(0, 3, 1, 2) for a in (x, dy))
        dw: torch.Tensor = torch.ops.aten.convolution_backward(
            grad, image, weights, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [False, True, False]
        )[1]
        return dw.permute(0, 2, 3, 1)

    return Case([uniform(8, 30, 30, 64), uniform(8, 28, 28, 96)], {"PyTorch": library})
