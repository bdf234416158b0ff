import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, weight: Array, mean: Array, u: Array, post: Array) -> Array:
    k, dims = mean.shape
    lower = u.transpose(0, 2, 1).copy()
    offset = np.empty(k)
    for c in range(k):
        offset[c] = np.log(weight[c])
        for d in range(dims):
            offset[c] += np.log(u[c, d, d])
    for i in prange(x.shape[0]):
        top = -1e300
        for c in range(k):
            length = 0.0
            for e in range(dims):
                white = 0.0
                for d in range(e + 1):
                    white += (x[i, d] - mean[c, d]) * lower[c, e, d]
                length += white * white
            post[i, c] = offset[c] - 0.5 * length
            top = max(top, post[i, c])
        total = 0.0
        for c in range(k):
            post[i, c] = np.exp(post[i, c] - top)
            total += post[i, c]
        for c in range(k):
            post[i, c] /= total
    return post


def case() -> Case:
    n, k, dims = 5000, 12, 20
    u = np.triu(uniform(k, dims, dims, dtype=np.float64, low=-0.2, high=0.2)) + np.eye(dims)
    weight = uniform(k, dtype=np.float64, low=0.5, high=1.5)
    post = np.empty((n, k))
    white = torch.empty(n, k * dims, dtype=torch.float64)

    def pytorch(*arguments: Array) -> torch.Tensor:
        x, weight, mean, u = map(torch.from_numpy, arguments)
        offset = weight.log() + u.diagonal(dim1=1, dim2=2).log().sum(1)
        torch.addmm(-(mean[:, None] @ u).flatten(), x, u.transpose(0, 1).reshape(dims, -1), out=white)
        length = torch.linalg.vector_norm(white.view(n, k, dims), dim=2)
        return torch.addcmul(offset, length, length, value=-0.5).softmax(1)

    peers = {"PyTorch": pytorch, "Numba": lambda x, weight, mean, u: loops(x, weight, mean, u, post)}
    arguments = [uniform(n, dims, dtype=np.float64), weight / weight.sum(), uniform(k, dims, dtype=np.float64), u]
    return Case(arguments, peers, tolerance=1e-10)
