import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(r: Array, charge: Array, wave: Array, alpha: float, sines: Array, cosines: Array, force: Array) -> Array:
    real, imaginary = np.empty(len(wave), np.float32), np.empty(len(wave), np.float32)
    for k in prange(len(wave)):
        re, im = np.float32(0), np.float32(0)
        for i in range(len(r)):
            phase = wave[k, 0] * r[i, 0] + wave[k, 1] * r[i, 1] + wave[k, 2] * r[i, 2]
            sines[k, i], cosines[k, i] = np.sin(phase), np.cos(phase)
            re += charge[i] * cosines[k, i]
            im += charge[i] * sines[k, i]
        k2 = wave[k, 0] ** 2 + wave[k, 1] ** 2 + wave[k, 2] ** 2
        weight = np.exp(-k2 / (4 * alpha * alpha)) / k2
        real[k], imaginary[k] = weight * re, weight * im
    for i in prange(len(r)):
        fx, fy, fz = np.float32(0), np.float32(0), np.float32(0)
        for k in range(len(wave)):
            push = sines[k, i] * real[k] - cosines[k, i] * imaginary[k]
            fx += push * wave[k, 0]
            fy += push * wave[k, 1]
            fz += push * wave[k, 2]
        force[i, 0], force[i, 1], force[i, 2] = charge[i] * fx, charge[i] * fy, charge[i] * fz
    return force


def case() -> Case:
    n, box = 1500, 25.0
    modes = np.indices((15, 15, 15)).reshape(3, -1).T - 7
    modes = modes[len(modes) // 2 + 1 :]  # k and -k contribute alike
    wave = np.ascontiguousarray(modes[(modes**2).sum(1) <= 49] * (2 * np.pi / box), np.float32)
    sines, cosines = np.empty((len(wave), n), np.float32), np.empty((len(wave), n), np.float32)
    force = np.empty((n, 3), np.float32)

    def with_torch(r: Array, charge: Array, wave: Array, alpha: float) -> Array:
        x, q, k, s, c, f = map(torch.from_numpy, (r, charge, wave, sines, cosines, force))
        torch.mm(k, x.T, out=s)
        torch.cos(s, out=c)
        s.sin_()
        k2 = (k * k).sum(1)
        weighted = k.T * (torch.exp(-k2 / (4 * alpha * alpha)) / k2)
        torch.mul(((weighted * (c @ q)) @ s - (weighted * (s @ q)) @ c).T, q[:, None], out=f)
        return force

    peers = {
        "PyTorch": with_torch,
        "Numba": lambda r, charge, wave, alpha: loops(r, charge, wave, alpha, sines, cosines, force),
    }
    return Case([uniform(n, 3, low=0, high=box), uniform(n), wave, 0.3], peers)
