import torch
from numba import prange
from torch.nn import functional

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, winner: Array, dx: Array) -> Array:
    planes = dy.shape[0] * dy.shape[1]
    grads, places, out = dy.reshape(planes, -1), winner.reshape(planes, -1), dx.reshape(planes, -1)
    for p in prange(planes):
        for i in range(out.shape[1]):
            out[p, i] = 0
        for i in range(grads.shape[1]):
            out[p, places[p, i]] += grads[p, i]
    return dx


def case() -> Case:
    image = torch.from_numpy(uniform(4, 64, 112, 112))
    winner = functional.max_pool2d(image, 3, 2, 1, return_indices=True)[1].numpy()
    dx = torch.empty_like(image)
    backward = torch.ops.aten.max_pool2d_with_indices_backward.grad_input
    peers = {
        "PyTorch": lambda dy, winner: backward(
            torch.from_numpy(dy), image, [3, 3], [2, 2], [1, 1], [1, 1], False, torch.from_numpy(winner), grad_input=dx
        ),
        "Numba": lambda dy, winner: loops(dy, winner, dx.numpy()),
    }
    return Case([uniform(4, 64, 56, 56), winner], peers)
