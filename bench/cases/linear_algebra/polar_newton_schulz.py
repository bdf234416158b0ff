import numpy as np
import torch

from cases import Array, Case, uniform


def with_numpy(steps: int, a: Array) -> Array:
    u: Array = a / np.linalg.norm(a)
    for _ in range(steps):
        # The combination is cheaper on the small matrix.
        step = u.T @ u
        step *= -0.5
        step.flat[:: step.shape[0] + 1] += 1.5
        u = u @ step
    return u


def with_torch(steps: int, a: Array) -> Array:
    u = torch.from_numpy(a)
    u = u / torch.linalg.norm(u)
    for _ in range(steps):
        u = torch.addmm(u, u, u.T @ u, beta=1.5, alpha=-0.5)
    return np.asarray(u)


def case() -> Case:
    return Case([12, uniform(720, 160)], {"numpy": with_numpy, "torch": with_torch})
