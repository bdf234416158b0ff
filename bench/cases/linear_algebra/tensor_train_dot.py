import numpy as np
import torch

from cases import Array, Case, uniform


def with_numpy(a: Array, b: Array) -> Array:
    r, s = a.shape[1], b.shape[1]
    bond = np.zeros((r, s), np.float32)
    bond[0, 0] = 1
    for left, right in zip(a, b, strict=True):
        bond = left.reshape(-1, r).T @ (bond @ right.reshape(s, -1)).reshape(-1, s)
    return np.asarray(bond[0, 0])


def with_torch(a: Array, b: Array) -> Array:
    r, s = a.shape[1], b.shape[1]
    bond = torch.zeros(r, s)
    bond[0, 0] = 1
    for left, right in zip(torch.from_numpy(a), torch.from_numpy(b), strict=True):
        bond = left.view(-1, r).T @ (bond @ right.view(s, -1)).view(-1, s)
    return np.asarray(bond[0, 0].numpy())


def case() -> Case:
    # Positive cores avoid cancellation, and this scale keeps the partial products level.
    a = uniform(24, 60, 16, 60, low=0, high=2 / (60 * 4))
    b = uniform(24, 40, 16, 40, low=0, high=2 / (40 * 4))
    return Case([a, b], {"numpy": with_numpy, "torch": with_torch})
