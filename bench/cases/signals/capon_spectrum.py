import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(inverse: Array, position: Array, wavenumber: Array, azimuth: Array) -> Array:
    path = torch.from_numpy(position @ np.stack([np.cos(azimuth), np.sin(azimuth)]))
    phase = torch.from_numpy(wavenumber)[:, None, None] * path
    # In real form the quadratic is one batched product.
    steering = torch.cat([phase.cos(), phase.sin()], 1)
    re, im = torch.from_numpy(inverse).unbind(3)
    matrix = torch.cat([torch.cat([re, -im], 2), torch.cat([im, re], 2)], 1)
    result: Array = torch.bmm(matrix, steering).mul_(steering).sum(1).reciprocal_().numpy()
    return result


@parallel_jit
def with_numba(inverse: Array, position: Array, wavenumber: Array, azimuth: Array) -> Array:
    sensors, angles = len(position), len(azimuth)
    east, north = np.cos(azimuth), np.sin(azimuth)
    power = np.empty((len(wavenumber), angles))
    for f in numba.prange(len(wavenumber)):
        re, im, form = np.empty((sensors, angles)), np.empty((sensors, angles)), np.zeros(angles)
        for m in range(sensors):
            for a in range(angles):
                phase = wavenumber[f] * (position[m, 0] * east[a] + position[m, 1] * north[a])
                re[m, a], im[m, a] = np.cos(phase), np.sin(phase)
        # Steering entries have modulus one, and each pair of sensors is taken once.
        trace = 0.0
        for m in range(sensors):
            trace += inverse[f, m, m, 0]
            for n in range(m):
                u, v = inverse[f, m, n, 0] + inverse[f, n, m, 0], inverse[f, m, n, 1] - inverse[f, n, m, 1]
                for a in range(angles):
                    form[a] += re[m, a] * (u * re[n, a] - v * im[n, a]) + im[m, a] * (u * im[n, a] + v * re[n, a])
        for a in range(angles):
            power[f, a] = 1 / (trace + form[a])
    return power


def case() -> Case:
    bins, sensors = 64, 16
    snapshots = uniform(bins, sensors, 48, dtype=np.float64) + 1j * uniform(bins, sensors, 48, seed=1)
    inverse = np.linalg.inv(snapshots @ snapshots.conj().transpose(0, 2, 1) / 48 + 0.01 * np.eye(sensors))
    arguments = [
        np.stack([inverse.real, inverse.imag], -1),
        uniform(sensors, 2, dtype=np.float64, low=-0.15, high=0.15),
        2 * np.pi * np.linspace(300, 4000, bins) / 343,
        np.radians(np.arange(360.0)),
    ]
    return Case(arguments, {"PyTorch": with_torch, "Numba": with_numba}, tolerance=1e-9)
