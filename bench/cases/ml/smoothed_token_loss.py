import numpy as np
import torch

from cases import Array, Case, uniform

SMOOTHING = 0.1


def autograd(logits: Array, label: Array) -> tuple[torch.Tensor, ...]:
    x = torch.from_numpy(logits).requires_grad_()
    with torch.enable_grad():
        loss = torch.nn.functional.cross_entropy(x, torch.from_numpy(label), label_smoothing=SMOOTHING)
    return loss.detach(), torch.autograd.grad(loss, x)[0]


def case() -> Case:
    tokens, words = 128, 32000
    label = uniform(tokens, dtype=np.int64, low=0, high=words)
    label[np.arange(tokens) % 32 >= 28] = -100
    grad, rows = torch.empty(tokens, words), torch.arange(tokens)

    def by_hand(logits: Array, label: Array) -> tuple[torch.Tensor, ...]:
        x, y = torch.from_numpy(logits), torch.from_numpy(label)
        scale = (y >= 0) / (y >= 0).sum()
        y = y.clamp(min=0)
        torch.softmax(x, 1, out=grad)
        picked = x[rows, y]
        loss = scale @ (SMOOTHING * (picked - x.mean(1)) - grad[rows, y].log())
        torch.addcmul(-SMOOTHING / words * scale[:, None], grad, scale[:, None], out=grad)
        grad[rows, y] -= (1 - SMOOTHING) * scale
        return loss, grad

    return Case([uniform(tokens, words, low=-6, high=6), label], {"PyTorch": autograd, "PyTorch by hand": by_hand})
