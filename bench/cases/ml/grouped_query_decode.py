import torch
from torch.nn import functional

from cases import Array, Case, uniform


def fused(q: Array, keys: Array, values: Array) -> torch.Tensor:
    """The heads of a group pass as rows of one head, so that the cache is read once."""
    return functional.scaled_dot_product_attention(
        torch.from_numpy(q), torch.from_numpy(keys), torch.from_numpy(values)
    )


def products(*arrays: Array) -> torch.Tensor:
    q, keys, values = map(torch.from_numpy, arrays)
    return torch.matmul(q * 128**-0.5, keys.mT).softmax(-1).matmul(values)


def case() -> Case:
    arguments = [uniform(2, 8, 4, 128, low=-3, high=3), uniform(2, 8, 1500, 128), uniform(2, 8, 1500, 128, seed=1)]
    return Case(arguments, {"PyTorch": fused, "PyTorch matmul": products})
