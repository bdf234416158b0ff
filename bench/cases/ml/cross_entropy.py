import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, uniform


def case() -> Case:
    scratch = torch.empty(96, 50257)

    def library(logits: Array, label: Array) -> torch.Tensor:
        torch.log_softmax(torch.from_numpy(logits), 1, out=scratch)
        return functional.nll_loss(scratch, torch.from_numpy(label), reduction="none")

    return Case(
        [uniform(96, 50257, low=-8, high=8), uniform(96, dtype=np.int64, low=0, high=50257)], {"PyTorch": library}
    )
