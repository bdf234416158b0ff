import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, uniform

VOID = 255


def with_torch(logits: Array, label: Array, class_weight: Array) -> tuple[torch.Tensor, torch.Tensor]:
    scores = torch.from_numpy(logits).requires_grad_()
    target, weight = torch.from_numpy(label).long(), torch.from_numpy(class_weight)
    loss = functional.cross_entropy(scores, target, weight, ignore_index=VOID)
    return loss.detach().reshape(1), torch.autograd.grad(loss, scores)[0]


def case() -> Case:
    batch, classes, height, width = 2, 19, 128, 256
    patches = uniform(batch, height // 8, width // 8, dtype=np.uint8, low=0, high=classes + 2)
    patches[patches >= classes] = VOID
    label = patches.repeat(8, 1).repeat(8, 2)
    logits = uniform(batch, classes, height, width, low=-5, high=5)
    shifted, grad = torch.empty(logits.shape), torch.empty(logits.shape)

    def in_place(logits: Array, label: Array, class_weight: Array) -> tuple[torch.Tensor, torch.Tensor]:
        scores, target = torch.from_numpy(logits), torch.from_numpy(label)[:, None]
        known = target != VOID
        index = (target * known).long()
        weight = torch.from_numpy(class_weight).take(index).mul_(known)
        weight /= weight.sum()
        torch.sub(scores, scores.amax(1, keepdim=True), out=shifted)
        total = torch.exp(shifted, out=grad).sum(1, keepdim=True)
        loss = total.log().sub_(shifted.gather(1, index)).mul_(weight).sum()
        return loss.reshape(1), grad.mul_(weight / total).scatter_add_(1, index, -weight)

    peers = {"PyTorch": with_torch, "PyTorch in place": in_place}
    return Case([logits, label, uniform(classes, low=0.5, high=1.5)], peers)
