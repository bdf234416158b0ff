import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, cluster: Array, clusters: int, score: Array) -> Array:
    n = len(x)
    members = np.zeros(clusters, np.float32)
    for i in range(n):
        members[cluster[i]] += 1
    for i in prange(n):
        total = np.zeros(clusters, np.float32)
        for j in range(n):
            square = np.float32(0)
            for d in range(x.shape[1]):
                square += (x[i, d] - x[j, d]) * (x[i, d] - x[j, d])
            total[cluster[j]] += np.sqrt(square)
        own = total[cluster[i]] / (members[cluster[i]] - 1)
        other = 1e30
        for k in range(clusters):
            if k != cluster[i]:
                other = min(other, total[k] / members[k])
        score[i] = (other - own) / max(own, other)
    return score


def case() -> Case:
    n, features, clusters = 1500, 32, 10
    cluster = uniform(n, dtype=np.int32, low=0, high=clusters)
    x = uniform(clusters, features)[cluster] + uniform(n, features)
    score, distances = np.empty(n, np.float32), torch.empty(n, n)

    def with_torch(x: Array, cluster: Array, clusters: int) -> Array:
        points, labels = torch.from_numpy(x), torch.from_numpy(cluster).long()[:, None]
        norms = (points * points).sum(1)
        torch.addmm(norms, points, points.T, alpha=-2, out=distances)
        distances.add_(norms[:, None]).clamp_(min=0).sqrt_().fill_diagonal_(0)
        belongs = torch.zeros(n, clusters).scatter_(1, labels, 1)
        total, members = distances @ belongs, belongs.sum(0)
        own = (total.gather(1, labels) / (members[labels] - 1))[:, 0]
        other = (total / members).scatter_(1, labels, 1e30).amin(1)
        torch.div(other - own, torch.maximum(own, other), out=torch.from_numpy(score))
        return score

    peers = {"PyTorch": with_torch, "Numba": lambda x, cluster, clusters: loops(x, cluster, clusters, score)}
    return Case([x, cluster, clusters], peers)
