"""A click model with 26 embeddings of 16 numbers and 13 dense features."""

import torch

from cases import Array, Case, uniform


def with_torch(first: Array, x: Array, w: Array, bias: Array, dy: Array) -> tuple[Array, Array, Array, Array]:
    inputs, weights, grad = torch.from_numpy(x), torch.from_numpy(w), torch.from_numpy(dy)
    dz = grad * torch.from_numpy(first)
    dfirst = torch.addmm(torch.from_numpy(bias), inputs, weights.T).mul_(grad)
    return dfirst.numpy(), torch.addmm(grad, dz, weights).numpy(), (dz.T @ inputs).numpy(), dz.sum(0).numpy()


def with_numpy(first: Array, x: Array, w: Array, bias: Array, dy: Array) -> tuple[Array, Array, Array, Array]:
    dz = dy * first
    dfirst, dx = x @ w.T, dz @ w
    dfirst += bias
    dfirst *= dy
    dx += dy
    return dfirst, dx, dz.T @ x, dz.sum(0)


def case() -> Case:
    first, x, dy = (uniform(512, 429, seed=seed) for seed in range(3))
    w = uniform(429, 429, low=-0.1, high=0.1)
    return Case([first, x, w, uniform(429), dy], {"torch": with_torch, "numpy": with_numpy})
