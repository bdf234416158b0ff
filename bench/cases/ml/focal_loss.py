import numpy as np
import torch

from cases import Array, Case, uniform

ALPHA = 0.25


def case() -> Case:
    anchors, classes = 12096, 80
    signed, miss, focus, dlogits = (torch.empty(anchors, classes) for _ in range(4))
    loss = torch.empty(anchors)

    def in_place(logits: Array, label: Array) -> tuple[torch.Tensor, torch.Tensor]:
        labels = torch.from_numpy(label)
        rows = torch.nonzero(labels >= 0)[:, 0]
        hits = (rows, labels[rows])
        signed.copy_(torch.from_numpy(logits))
        signed[hits] *= -1
        torch.sigmoid(signed, out=miss)
        entropy = torch.nn.functional.softplus(signed)
        torch.mul(miss, miss, out=focus).mul_(1 - ALPHA)
        focus[hits] *= ALPHA / (1 - ALPHA)
        terms = entropy.mul_(focus)
        torch.sum(terms, 1, out=loss)
        torch.lerp(terms.mul_(2), focus, miss, out=dlogits)
        dlogits[hits] *= -1
        return loss, dlogits

    labels = uniform(anchors, dtype=np.int64, low=0, high=classes)
    labels[uniform(anchors, low=0, seed=1) > 0.02] = -1
    return Case([uniform(anchors, classes, low=-7, high=2), labels], {"PyTorch": in_place})
