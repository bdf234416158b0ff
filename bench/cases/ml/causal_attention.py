import torch
from torch.nn import functional

from cases import Array, Case, uniform


def library(*arrays: Array) -> torch.Tensor:
    q, k, v = (torch.from_numpy(a)[None] for a in arrays)
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)[0]


def case() -> Case:
    return Case([uniform(12, 600, 64, low=-2, high=2, seed=seed) for seed in range(3)], {"PyTorch": library})
