import numpy as np
import torch
from numba import prange
from scipy.cluster.vq import kmeans2

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(points: Array, centres: Array, label: Array, moved: Array) -> tuple[Array, Array]:
    n, dims = points.shape
    k = centres.shape[0]
    for i in prange(n):
        nearest, least = 0, np.float32(3e38)
        for c in range(k):
            distance = np.float32(0)
            for d in range(dims):
                gap = points[i, d] - centres[c, d]
                distance += gap * gap
            if distance < least:
                nearest, least = c, distance
        label[i] = nearest
    count = np.zeros(k, np.int32)
    moved[:] = 0
    for i in range(n):
        c = label[i]
        count[c] += 1
        for d in range(dims):
            moved[c, d] += points[i, d]
    for c in range(k):
        for d in range(dims):
            moved[c, d] = moved[c, d] / count[c] if count[c] else centres[c, d]
    return label, moved


def case() -> Case:
    n, k, dims = 20_000, 50, 32
    centres = uniform(k, dims)
    points = centres[uniform(n, dtype=np.int32, low=0, high=k)] + uniform(n, dims, low=-0.7, high=0.7)
    label, moved = np.empty(n, np.int32), np.empty_like(centres)
    scores = torch.empty(n, k)

    def pytorch(points: Array, centres: Array) -> tuple[torch.Tensor, torch.Tensor]:
        x, c = torch.from_numpy(points), torch.from_numpy(centres)
        nearest = torch.addmm(c.square().sum(1), x, c.T, alpha=-2, out=scores).min(1).indices
        count = nearest.bincount(minlength=k)[:, None]
        total = torch.from_numpy(moved).zero_().index_add_(0, nearest, x)
        return nearest.int(), torch.where(count > 0, total / count, c)

    peers = {
        "SciPy": lambda points, centres: kmeans2(points, centres, iter=1, minit="matrix", check_finite=False)[::-1],
        "PyTorch": pytorch,
        "Numba": lambda points, centres: loops(points, centres, label, moved),
    }
    return Case([points, centres], peers)
