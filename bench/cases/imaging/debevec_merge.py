import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def log_radiance(shots: Array, log_response: Array, seconds: Array) -> Array:
    count, height, width, _ = shots.shape
    # One table for each exposure holds the whole weighted term.
    terms = np.empty((count, 3, 256), np.float32)
    for e in range(count):
        for c in range(3):
            for z in range(256):
                terms[e, c, z] = (min(z, 255 - z) + 1) * (log_response[z, c] - np.log(seconds[e]))
    rows = shots.reshape(count, height, 3 * width)
    out = np.empty((height, 3 * width), np.float32)
    for y in numba.prange(height):
        total, weight = np.zeros(3 * width, np.float32), np.zeros(3 * width, np.int32)
        for e in range(count):
            row = rows[e, y]
            for x in range(width):
                for c in range(3):
                    total[3 * x + c] += terms[e, c, row[3 * x + c]]
            for i in range(3 * width):
                weight[i] += min(row[i], np.uint8(255 - row[i])) + 1
        for i in range(3 * width):
            out[y, i] = total[i] / np.float32(weight[i])
    return out.reshape(height, width, 3)


def with_numpy(shots: Array, log_response: Array, seconds: Array) -> Array:
    # Numba's exp is scalar, so a library takes the last step.
    out = log_radiance(shots, log_response, seconds)
    np.exp(out, out=out)
    return out


def with_torch(shots: Array, log_response: Array, seconds: Array) -> Array:
    out = log_radiance(shots, log_response, seconds)
    torch.from_numpy(out).exp_()
    return out


def case() -> Case:
    seconds = np.array([1 / 500, 1 / 125, 1 / 30, 1 / 8, 1 / 2], np.float32)
    gamma = np.array([2.1, 2.2, 2.3], np.float32)
    scene = np.exp(uniform(768, 1024, 3, low=-1, high=6))
    shots = np.stack([(255 * np.minimum(scene * time, 1) ** (1 / gamma)).astype(np.uint8) for time in seconds])
    log_response = (np.log((np.arange(256)[:, None] + 0.5) / 256) * gamma).astype(np.float32)
    return Case([shots, log_response, seconds], {"numba+numpy": with_numpy, "numba+torch": with_torch})
