import numpy as np
import torch

from cases import Array, Case, uniform

SIDE = 7


def position_bias(table: Array, relative: Array) -> torch.Tensor:
    return torch.from_numpy(table)[torch.from_numpy(relative)].permute(2, 0, 1).contiguous()[None]


def fused(q: Array, k: Array, v: Array, table: Array, relative: Array) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(
        torch.from_numpy(q), torch.from_numpy(k), torch.from_numpy(v), attn_mask=position_bias(table, relative)
    )


def case() -> Case:
    shape = (64, 3, SIDE * SIDE, 32)
    y, x = np.divmod(np.arange(SIDE * SIDE), SIDE)
    offsets = (y[:, None] - y + SIDE - 1) * (2 * SIDE - 1) + x[:, None] - x + SIDE - 1
    scores = torch.empty(*shape[:3], SIDE * SIDE)
    out = torch.empty(shape)

    def products(q: Array, k: Array, v: Array, table: Array, relative: Array) -> torch.Tensor:
        torch.matmul(torch.from_numpy(q), torch.from_numpy(k).mT, out=scores)
        torch.add(position_bias(table, relative), scores, alpha=shape[3] ** -0.5, out=scores)
        return torch.matmul(scores.softmax(-1), torch.from_numpy(v), out=out)

    qkv = [uniform(*shape, seed=seed) for seed in range(3)]
    arguments = [*qkv, uniform((2 * SIDE - 1) ** 2, shape[1]), offsets.astype(np.int32)]
    return Case(arguments, {"PyTorch": fused, "PyTorch matmul": products})
