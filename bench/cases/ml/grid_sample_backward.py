from typing import Any

import numpy as np
import torch

from cases import Array, Case, uniform

BILINEAR = 0
ZERO_PADDING = 0


def backward(dout: Array, image: Array, grid: Array) -> Any:
    tensors = [torch.from_numpy(a) for a in (dout, image, grid)]
    return torch.ops.aten.grid_sampler_2d_backward(*tensors, BILINEAR, ZERO_PADDING, True, [True, True])


def case() -> Case:
    batch, channels, height, width = 4, 16, 64, 80
    identity = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=-1)
    grid = (identity + uniform(batch, height, width, 2, low=-0.06, high=0.06)).astype(np.float32)
    shape = (batch, channels, height, width)
    return Case([uniform(*shape, seed=1), uniform(*shape), grid], {"PyTorch": backward})
