import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def sweep(passed: Array, colour: Array, spacing: Array, dpixel: Array) -> tuple[Array, Array]:
    rays, samples = passed.shape
    ddensity, dcolour = np.empty_like(passed), np.empty_like(colour)
    for r in numba.prange(rays):
        light = np.empty(samples + 1, np.float32)
        left = np.float32(1)
        light[0] = left
        for s in range(samples):
            left *= passed[r, s]
            light[s + 1] = left
        red, green, blue = dpixel[r, 0], dpixel[r, 1], dpixel[r, 2]
        behind = np.float32(0)
        for s in range(samples - 1, -1, -1):
            weight = light[s] - light[s + 1]
            dweight = red * colour[r, s, 0] + green * colour[r, s, 1] + blue * colour[r, s, 2]
            dcolour[r, s, 0], dcolour[r, s, 1], dcolour[r, s, 2] = weight * red, weight * green, weight * blue
            ddensity[r, s] = spacing[r, s] * (light[s + 1] * dweight - behind)
            behind += weight * dweight
    return ddensity, dcolour


def with_numba(density: Array, colour: Array, spacing: Array, dpixel: Array) -> tuple[Array, Array]:
    # NumPy's exp has vector code, which Numba's lacks.
    passed = density * spacing
    return sweep(np.exp(np.negative(passed, out=passed), out=passed), colour, spacing, dpixel)


def with_torch(density: Array, colour: Array, spacing: Array, dpixel: Array) -> tuple[Array, Array]:
    sigma, rgb, delta, g = (torch.from_numpy(a) for a in (density, colour, spacing, dpixel))
    light = torch.nn.functional.pad((sigma * delta).cumsum_(1), [1, 0]).neg_().exp_()
    weight = light[:, :-1] - light[:, 1:]
    dweight = torch.bmm(rgb, g[:, :, None])[:, :, 0]
    ahead = (weight * dweight).cumsum_(1)
    ddensity = (ahead - ahead[:, -1:]).addcmul_(light[:, 1:], dweight).mul_(delta)
    return ddensity.numpy(), (weight[:, :, None] * g[:, None]).numpy()


def case() -> Case:
    rays, samples = 4096, 192
    density = np.maximum(uniform(rays, samples, low=-6, high=6), 0)
    spacing = uniform(rays, samples, low=0.005, high=0.035, seed=1)
    arguments = [density, uniform(rays, samples, 3, low=0), spacing, uniform(rays, 3)]
    return Case(arguments, {"numba": with_numba, "torch": with_torch})
