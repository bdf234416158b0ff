"""A batch of web queries, each with up to 128 documents in five grades."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(score: Array, grade: Array, length: Array, ideal: Array) -> tuple[Array, Array]:
    s = torch.from_numpy(score)
    places = torch.arange(s.shape[1])
    real = places < torch.from_numpy(length)[:, None]
    order = s.masked_fill(~real, -torch.inf).argsort(dim=1, descending=True, stable=True)
    discount = torch.empty_like(s).scatter_(1, order, (1 / torch.log2(places + 2.0)).expand_as(s))
    gain = (torch.from_numpy(grade).float().exp2() - 1) / torch.from_numpy(ideal)[:, None]
    # Padding can be neither the better nor the worse of a pair, so the clamp removes it.
    change = (gain.masked_fill(~real, -1e9)[:, :, None] - gain.masked_fill(~real, 1e9)[:, None]).clamp_(min=0)
    change *= (discount[:, :, None] - discount[:, None]).abs_()
    wrong = (s[:, None] - s[:, :, None]).sigmoid_()
    pull = change.mul_(wrong)
    gradient = pull.sum(1) - pull.sum(2)
    bend = pull.addcmul_(pull, wrong, value=-1)
    return gradient.numpy(), (bend.sum(1) + bend.sum(2)).numpy()


@parallel_jit
def with_numba(score: Array, grade: Array, length: Array, ideal: Array) -> tuple[Array, Array]:
    gradient, curvature = np.zeros_like(score), np.zeros_like(score)
    for q in numba.prange(len(score)):
        n = length[q]
        s = score[q]
        discount, gain, raised = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
        top = s[:n].max()
        for i in range(n):
            rank = 0
            for j in range(n):
                rank += (s[j] > s[i]) | ((s[j] == s[i]) & (j < i))
            discount[i] = 1 / np.log2(np.float32(rank + 2))
            gain[i] = ((1 << grade[q, i]) - 1) / ideal[q]
            # An exponential for each document, not each pair, lets the pair loop vectorize.
            raised[i] = np.exp(s[i] - top)
        for i in range(n):
            pulls, bends = np.float32(0), np.float32(0)
            for j in range(n):
                change = max(gain[i] - gain[j], np.float32(0)) * abs(discount[i] - discount[j])
                wrong = raised[j] / (raised[i] + raised[j])
                pull = change * wrong
                bend = pull - pull * wrong
                gradient[q, j] += pull
                curvature[q, j] += bend
                pulls += pull
                bends += bend
            gradient[q, i] -= pulls
            curvature[q, i] += bends
    return gradient, curvature


def case() -> Case:
    queries, documents = 384, 128
    grade = uniform(queries, documents, dtype=np.uint8, low=0, high=5, seed=1)
    length = uniform(queries, dtype=np.int32, low=48, high=documents + 1)
    gains = np.where(np.arange(documents) < length[:, None], 2.0**grade - 1, 0)
    ideal = (np.sort(gains)[:, ::-1] / np.log2(np.arange(documents) + 2)).sum(1).astype(np.float32)
    arguments = [uniform(queries, documents, low=-3, high=3), grade, length, ideal]
    return Case(arguments, {"torch": with_torch, "numba": with_numba})
