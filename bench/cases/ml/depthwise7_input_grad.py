import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    shape = (8, 28, 28, 192)
    channels = shape[-1]
    like = torch.from_numpy(np.zeros(shape, np.float32)).permute(0, 3, 1, 2)

    def operands(dy: Array, weight: Array) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.from_numpy(dy).permute(0, 3, 1, 2), torch.from_numpy(weight).permute(2, 0, 1)[:, None].contiguous()

    def backward(dy: Array, weight: Array, dskip: Array) -> torch.Tensor:
        grad, taps = operands(dy, weight)
        dx: torch.Tensor = torch.ops.aten.convolution_backward(
            grad, like, taps, None, [1, 1], [3, 3], [1, 1], False, [0, 0], channels, [True, False, False]
        )[0]
        return dx.permute(0, 2, 3, 1).add_(torch.from_numpy(dskip))

    def flipped(dy: Array, weight: Array, dskip: Array) -> torch.Tensor:
        grad, taps = operands(dy, weight)
        dx = torch.conv2d(grad, taps.flip(2, 3), padding=3, groups=channels)
        return dx.permute(0, 2, 3, 1).add_(torch.from_numpy(dskip))

    arguments = [uniform(*shape), uniform(7, 7, channels), uniform(*shape, seed=1)]
    return Case(arguments, {"PyTorch": backward, "PyTorch forward": flipped})
