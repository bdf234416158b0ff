import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(first: Array, second: Array, dcost: Array) -> tuple[Array, Array]:
    batch, channels, height, width = first.shape
    span = dcost.shape[1]
    reach, scale = span // 2, np.float32(1 / channels)
    dfirst, dsecond = np.zeros_like(first), np.empty_like(second)
    for plane in numba.prange(batch * channels):
        b, c = plane // channels, plane % channels
        # Padded planes leave the inner loops whole rows with no tests.
        padded = np.zeros((height + span - 1, width + span - 1), np.float32)
        dpadded = np.zeros((height + span - 1, width + span - 1), np.float32)
        for y in range(height):
            for x in range(width):
                padded[y + reach, x + reach] = second[b, c, y, x] * scale
        for u in range(span):
            for v in range(span):
                for y in range(height):
                    for x in range(width):
                        dfirst[b, c, y, x] += dcost[b, u, v, y, x] * padded[y + u, x + v]
                    for x in range(width):
                        dpadded[y + u, x + v] += dcost[b, u, v, y, x] * first[b, c, y, x]
        for y in range(height):
            for x in range(width):
                dsecond[b, c, y, x] = dpadded[y + reach, x + reach] * scale
    return dfirst, dsecond


def with_torch(first: Array, second: Array, dcost: Array) -> tuple[Array, Array]:
    _, channels, height, width = first.shape
    span = dcost.shape[1]
    reach = span // 2
    a, g = torch.from_numpy(first), torch.from_numpy(dcost)
    padded = torch.nn.functional.pad(torch.from_numpy(second), [reach] * 4)
    dfirst, dpadded = torch.zeros_like(a), torch.zeros_like(padded)
    for u in range(span):
        for v in range(span):
            shift = g[:, u, v, None]
            dfirst.addcmul_(shift, padded[:, :, u : u + height, v : v + width])
            dpadded[:, :, u : u + height, v : v + width].addcmul_(shift, a)
    dsecond = dpadded[:, :, reach : reach + height, reach : reach + width] / channels
    return dfirst.div_(channels).numpy(), dsecond.numpy()


def case() -> Case:
    shape = (2, 64, 48, 64)
    arguments = [uniform(*shape), uniform(*shape, seed=1), uniform(2, 9, 9, 48, 64)]
    return Case(arguments, {"numba": with_numba, "torch": with_torch})
