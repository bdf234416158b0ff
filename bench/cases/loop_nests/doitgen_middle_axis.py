import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    tensor = uniform(150, 96, 160)
    scratch = np.empty_like(tensor)

    def with_numpy(a: Array, c: Array) -> Array:
        np.copyto(a, np.matmul(c.T, a, out=scratch))
        return a

    def with_torch(a: Array, c: Array) -> Array:
        slabs = torch.from_numpy(a)
        slabs.copy_(torch.bmm(torch.from_numpy(c).T.expand(len(a), -1, -1), slabs, out=torch.from_numpy(scratch)))
        return a

    return Case([tensor, uniform(96, 96)], {"NumPy": with_numpy, "PyTorch": with_torch}, restores=True)
