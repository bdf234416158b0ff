import numpy as np
import torch

from cases import Array, Case, uniform


def with_numpy(fitted: Array, occupied: Array, virtual: Array) -> tuple[float, float]:
    gaps = virtual[:, None] + virtual
    opposite, same = 0.0, 0.0
    for i in range(len(occupied)):
        # All partners of one orbital in one matrix product.
        integral = (fitted[: i + 1].reshape(-1, fitted.shape[2]) @ fitted[i].T).reshape(i + 1, *gaps.shape)
        amplitude = integral / ((occupied[i] + occupied[: i + 1])[:, None, None] - gaps)
        amplitude[i] /= 2
        direct = 2 * float(np.vdot(amplitude, integral))
        opposite += direct
        same += direct - 2 * float(np.einsum("jab,jba->", amplitude, integral))
    return opposite, same


def with_torch(fitted: Array, occupied: Array, virtual: Array) -> tuple[float, float]:
    factors, levels = torch.from_numpy(fitted), torch.from_numpy(occupied)
    gaps = torch.from_numpy(virtual[:, None] + virtual)
    opposite, same = 0.0, 0.0
    for i in range(len(occupied)):
        integral = factors[: i + 1] @ factors[i].T
        amplitude = integral / ((levels[i] + levels[: i + 1])[:, None, None] - gaps)
        amplitude[i] /= 2
        direct = 2 * float(amplitude.view(-1) @ integral.view(-1))
        opposite += direct
        same += direct - 2 * float(amplitude.mul_(integral.transpose(1, 2)).sum())
    return opposite, same


def case() -> Case:
    occupied, virtual, auxiliary = 15, 93, 300
    arguments = [
        uniform(occupied, virtual, auxiliary, dtype=np.float64, low=-0.02, high=0.02),
        np.sort(uniform(occupied, dtype=np.float64, low=-1.5, high=-0.3)),
        np.sort(uniform(virtual, dtype=np.float64, low=0.1, high=4)),
    ]
    return Case(arguments, {"numpy": with_numpy, "torch": with_torch}, 1e-9)
