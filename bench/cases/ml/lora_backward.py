import torch

from cases import Array, Case, uniform


def case() -> Case:
    tokens, inputs, outputs, rank = 1024, 768, 2304, 16
    hidden, dhidden = torch.empty(tokens, rank), torch.empty(tokens, rank)
    da, db = torch.empty(rank, inputs), torch.empty(outputs, rank)

    def backward(dy: Array, x: Array, a: Array, b: Array, scale: float, dx: Array) -> tuple[torch.Tensor, ...]:
        tdy, tx, ta, tb, tdx = (torch.from_numpy(array) for array in (dy, x, a, b, dx))
        hidden.addmm_(tx, ta.T, beta=0, alpha=scale)
        dhidden.addmm_(tdy, tb, beta=0, alpha=scale)
        torch.mm(tdy.T, hidden, out=db)
        torch.mm(dhidden.T, tx, out=da)
        return tdx.addmm_(dhidden, ta), da, db

    dy, x, dx = uniform(tokens, outputs), uniform(tokens, inputs), uniform(tokens, inputs, seed=1)
    a, b = uniform(rank, inputs, low=-0.04, high=0.04), uniform(outputs, rank, low=-0.04, high=0.04)
    return Case([dy, x, a, b, 2.0, dx], {"PyTorch": backward})
