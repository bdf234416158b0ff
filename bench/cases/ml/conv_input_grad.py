import torch

from cases import Array, Case, uniform


def case() -> Case:
    image = torch.zeros(6, 64, 28, 28)

    def library(dy: Array, w: Array) -> torch.Tensor:
        dx: torch.Tensor = torch.ops.aten.convolution_backward(
            torch.from_numpy(dy),
            image,
            torch.from_numpy(w),
            None,
            [1, 1],
            [1, 1],
            [1, 1],
            False,
            [0, 0],
            1,
            [True, False, False],
        )[0]
        return dx

    return Case([uniform(6, 96, 28, 28), uniform(96, 64, 3, 3)], {"PyTorch": library})
