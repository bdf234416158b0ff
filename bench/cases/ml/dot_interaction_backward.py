import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform

FEATURES = 27
ROW, COLUMN = np.indices((FEATURES, FEATURES))
HIGH, LOW = np.maximum(ROW, COLUMN), np.minimum(ROW, COLUMN)
PACKED = torch.from_numpy(np.where(HIGH > LOW, HIGH * (HIGH - 1) // 2 + LOW, 0).ravel())


def with_torch(features: Array, dpairs: Array) -> Array:
    square = torch.gather(torch.from_numpy(dpairs), 1, PACKED.expand(len(dpairs), -1)).view(-1, FEATURES, FEATURES)
    square.diagonal(dim1=1, dim2=2).zero_()
    return np.asarray(torch.bmm(square, torch.from_numpy(features)).numpy())


@parallel_jit
def with_numba(features: Array, dpairs: Array) -> Array:
    batch, count, width = features.shape
    dfeatures = np.empty_like(features)
    for b in numba.prange(batch):
        for i in range(count):
            for d in range(width):
                dfeatures[b, i, d] = 0
            for j in range(count):
                if j != i:
                    high, low = max(i, j), min(i, j)
                    g = dpairs[b, high * (high - 1) // 2 + low]
                    for d in range(width):
                        dfeatures[b, i, d] += g * features[b, j, d]
    return dfeatures


def case() -> Case:
    batch = 1024
    arguments = [uniform(batch, FEATURES, 64), uniform(batch, FEATURES * (FEATURES - 1) // 2)]
    return Case(arguments, {"torch": with_torch, "numba": with_numba})
