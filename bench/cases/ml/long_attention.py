import torch
from torch.nn import functional

from cases import Array, Case, uniform


def library(*arrays: Array) -> torch.Tensor:
    q, k, v = (torch.from_numpy(a)[None] for a in arrays)
    return functional.scaled_dot_product_attention(q, k, v)[0]


def case() -> Case:
    return Case(
        [uniform(4, 200, 64, low=-3, high=3), uniform(4, 6000, 64), uniform(4, 6000, 64, seed=1)], {"PyTorch": library}
    )
