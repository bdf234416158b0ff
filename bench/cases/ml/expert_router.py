import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(logits: Array, bias: Array, kept: int, count: int) -> tuple[Array, Array]:
    affinity = torch.from_numpy(logits).float().sigmoid_()
    score = affinity + torch.from_numpy(bias)
    worth = score.topk(2).values.sum(2)
    closed = torch.full_like(worth, -torch.inf).scatter_(1, worth.topk(kept).indices, 0)
    chosen = score.add_(closed[:, :, None]).flatten(1).topk(count).indices
    weights = affinity.flatten(1).gather(1, chosen)
    return chosen.int().numpy(), (weights / weights.sum(1, keepdim=True)).numpy()


@parallel_jit
def route(affinity: Array, bias: Array, kept: int, count: int) -> tuple[Array, Array]:
    tokens, groups, experts = affinity.shape
    chosen, weights = np.zeros((tokens, count), np.int32), np.empty((tokens, count), np.float32)
    lowest = np.float32(-1e30)  # fastmath assumes that there are no infinities
    for t in numba.prange(tokens):
        worth = np.empty(groups, np.float32)
        for g in range(groups):
            best, second = lowest, lowest
            for e in range(experts):
                score = affinity[t, g, e] + bias[g, e]
                second = max(second, min(best, score))
                best = max(best, score)
            worth[g] = best + second
        # The best so far are kept in order, so that most experts cost one comparison.
        top = np.full(count, lowest)
        for _ in range(kept):
            group = np.argmax(worth)
            worth[group] = lowest
            for e in range(experts):
                score = affinity[t, group, e] + bias[group, e]
                if score > top[count - 1]:
                    k = count - 1
                    while k > 0 and score > top[k - 1]:
                        top[k], chosen[t, k] = top[k - 1], chosen[t, k - 1]
                        k -= 1
                    top[k], chosen[t, k] = score, group * experts + e
        total = np.float32(0)
        for k in range(count):
            weights[t, k] = affinity[t, chosen[t, k] // experts, chosen[t, k] % experts]
            total += weights[t, k]
        for k in range(count):
            weights[t, k] /= total
    return chosen, weights


def with_numba(logits: Array, bias: Array, kept: int, count: int) -> tuple[Array, Array]:
    # Numba has no half precision.
    return route(torch.from_numpy(logits).float().sigmoid_().numpy(), bias, kept, count)


def case() -> Case:
    tokens, groups, experts = 2048, 8, 32
    # With this seed no choice is so close that the last bits of exp decide it.
    logits = np.random.default_rng(5).normal(-1, 1, (tokens, groups, experts)).astype(np.float16)
    bias = uniform(groups, experts, low=-0.05, high=0.05)
    return Case([logits, bias, 4, 8], {"torch": with_torch, "numba": with_numba})
