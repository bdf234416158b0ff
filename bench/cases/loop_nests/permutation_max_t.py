import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    subjects, voxels, permutations = 30, 8000, 500
    sums = np.empty((permutations, voxels), np.float32)
    scratch = torch.from_numpy(sums)

    def with_numpy(x: Array, signs: Array) -> Array:
        power = np.einsum("sv,sv->v", x, x) / subjects
        # t rises with the mean over the root mean square, so only each row's extreme is converted
        np.matmul(signs, x / (subjects * np.sqrt(power)), out=sums)
        top = np.maximum(sums.max(1), -sums.min(1))
        return np.asarray(top / np.sqrt((1 - top * top) / (subjects - 1)))

    def with_torch(x: Array, signs: Array) -> torch.Tensor:
        data = torch.from_numpy(x)
        torch.mm(torch.from_numpy(signs), data / (subjects * data.square().mean(0).sqrt()), out=scratch)
        top = scratch.abs_().amax(1)
        return top / torch.sqrt((1 - top * top) / (subjects - 1))

    signs = np.where(uniform(permutations, subjects) < 0, -1, 1).astype(np.float32)
    return Case([uniform(subjects, voxels), signs], {"NumPy": with_numpy, "PyTorch": with_torch})
