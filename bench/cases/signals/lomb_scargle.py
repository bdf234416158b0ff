import numpy as np
import torch
from numba import prange
from scipy import signal

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(t: Array, y: Array, omega: Array, power: Array) -> Array:
    for f in prange(len(omega)):
        yc = ys = cc = cs = 0.0
        for n in range(len(t)):
            c, s = np.cos(omega[f] * t[n]), np.sin(omega[f] * t[n])
            yc += y[n] * c
            ys += y[n] * s
            cc += c * c
            cs += c * s
        ss = len(t) - cc
        power[f] = 0.5 * (ss * yc * yc - 2 * cs * yc * ys + cc * ys * ys) / (cc * ss - cs * cs)
    return power


def case() -> Case:
    t = np.sort(uniform(500, dtype=np.float64, low=0, high=100))
    y = np.sin(2.3 * t) + uniform(500, dtype=np.float64, seed=1)
    power = np.empty(2000)
    c, s = torch.empty((2, 2000, 500), dtype=torch.float64)

    def pytorch(t: Array, y: Array, omega: Array) -> torch.Tensor:
        torch.outer(torch.from_numpy(omega), torch.from_numpy(t), out=s)
        torch.cos(s, out=c)
        s.sin_()
        yc, ys = c @ torch.from_numpy(y), s @ torch.from_numpy(y)
        cs, cc = s.mul_(c).sum(1), c.square_().sum(1)
        ss = len(t) - cc
        result: torch.Tensor = 0.5 * (ss * yc * yc - 2 * cs * yc * ys + cc * ys * ys) / (cc * ss - cs * cs)
        return result

    peers = {
        "SciPy": signal.lombscargle,
        "PyTorch": pytorch,
        "Numba": lambda t, y, omega: loops(t, y, omega, power),
    }
    return Case([t, y, np.linspace(0.05, 15, 2000)], peers, tolerance=1e-9)
