import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def insert(score: Array, best: Array, index: Array) -> tuple[Array, Array]:
    for q in prange(score.shape[0]):
        best[q] = -3e38
        worst = best[q, 7]
        for n in range(score.shape[1]):
            value = score[q, n]
            if value > worst:
                k = 7
                while k > 0 and best[q, k - 1] < value:
                    best[q, k], index[q, k] = best[q, k - 1], index[q, k - 1]
                    k -= 1
                best[q, k], index[q, k] = value, n
                worst = best[q, 7]
    return best, index


def case() -> Case:
    score, best, index = torch.empty(100, 20000), torch.empty(100, 8), torch.empty(100, 8, dtype=torch.int64)

    def library(query: Array, points: Array) -> tuple[torch.Tensor, torch.Tensor]:
        torch.mm(torch.from_numpy(query), torch.from_numpy(points).T, out=score)
        torch.topk(score, 8, out=(best, index))
        return best, index

    peers = {
        "PyTorch": library,
        "NumPy and Numba": lambda query, points: insert(
            np.matmul(query, points.T, out=score.numpy()), best.numpy(), index.numpy()
        ),
    }
    return Case([uniform(100, 96), uniform(20000, 96)], peers)
