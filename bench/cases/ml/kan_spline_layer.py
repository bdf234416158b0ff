"""A hidden layer of a Kolmogorov-Arnold network, with five uneven intervals for each input."""

import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, jit, uniform


def combine(x: Array, base: Array, coefficient: Array, basis: torch.Tensor) -> Array:
    y = functional.linear(functional.silu(torch.from_numpy(x)), torch.from_numpy(base))
    return np.asarray(y.addmm_(basis.flatten(1), torch.from_numpy(coefficient).flatten(1).T).numpy())


def with_torch(x: Array, base: Array, coefficient: Array, knot: Array) -> Array:
    # Knots go first, so that the long axis is the dense one.
    t = torch.from_numpy(knot).T.contiguous().unsqueeze(1)
    offset = torch.from_numpy(x) - t
    basis = ((offset[:-1] >= 0) & (offset[1:] < 0)).float()
    for degree in (1, 2, 3):
        basis /= t[degree:] - t[:-degree]
        basis = (offset[: -degree - 1] * basis[:-1]).addcmul_(offset[degree + 1 :], basis[1:], value=-1)
    return combine(x, base, coefficient, basis.permute(1, 2, 0))


@jit
def cubic_basis(x: Array, knot: Array) -> Array:
    batch, inputs = x.shape
    count = knot.shape[1]
    basis = np.empty((batch, inputs, count - 4), np.float32)
    t = np.ascontiguousarray(knot.T)
    inverse = np.empty((4, count, inputs), np.float32)
    for degree in range(1, 4):
        inverse[degree, : count - degree] = np.float32(1) / (t[degree:] - t[: count - degree])
    work = np.empty((count - 1, inputs), np.float32)
    for b in range(batch):
        for s in range(count - 1):
            for i in range(inputs):
                work[s, i] = (t[s, i] <= x[b, i]) & (x[b, i] < t[s + 1, i])
        for degree in range(1, 4):
            for s in range(count - 1 - degree):
                for i in range(inputs):
                    rising = (x[b, i] - t[s, i]) * inverse[degree, s, i] * work[s, i]
                    falling = (t[s + degree + 1, i] - x[b, i]) * inverse[degree, s + 1, i] * work[s + 1, i]
                    work[s, i] = rising + falling
        for i in range(inputs):
            for s in range(count - 4):
                basis[b, i, s] = work[s, i]
    return basis


def with_numba(x: Array, base: Array, coefficient: Array, knot: Array) -> Array:
    # The basis takes one thread, so that a second pool does not compete with that of the products.
    return combine(x, base, coefficient, torch.from_numpy(cubic_basis(x, knot)))


def case() -> Case:
    knot = np.linspace(-2.2, 2.2, 12, dtype=np.float32) + uniform(192, 12, low=-0.1, high=0.1)
    arguments = [uniform(512, 192), uniform(128, 192), uniform(128, 192, 8), knot]
    return Case(arguments, {"torch": with_torch, "numba and torch": with_numba})
