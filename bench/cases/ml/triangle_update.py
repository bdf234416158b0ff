import numpy as np
import torch

from cases import Array, Case, uniform


def with_torch(z: Array, mask: Array, left: Array, left_gate: Array, right: Array, right_gate: Array) -> Array:
    n, width = len(z), len(left)
    weights = torch.from_numpy(np.concatenate([left, right, left_gate, right_gate]))
    # One product for all four projections, with channels first so that bmm needs no copy.
    projected = weights @ torch.from_numpy(z).view(n * n, -1).T
    gated = projected[2 * width :].sigmoid_().mul_(projected[: 2 * width]).mul_(torch.from_numpy(mask).view(-1))
    a, b = gated.view(2, width, n, n)
    return np.asarray(torch.bmm(a, b.transpose(1, 2)).permute(1, 2, 0).contiguous().numpy())


def case() -> Case:
    residues, channels, hidden = 112, 64, 32
    present = np.arange(residues) < 105
    mask = np.outer(present, present).astype(np.float32)
    weights = [uniform(hidden, channels, low=-0.2, high=0.2, seed=seed) for seed in range(4)]
    return Case([uniform(residues, residues, channels), mask, *weights], {"torch": with_torch})
