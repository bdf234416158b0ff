"""The digit layer of CapsNet: 1152 capsules vote for 10, in three rounds."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(votes: Array, rounds: int) -> Array:
    # One transposition makes every later step a batched product.
    u = torch.from_numpy(votes).transpose(1, 2).contiguous()
    logit = torch.zeros(u.shape[:3])
    for step in range(rounds):
        mixed = logit.softmax(1).unsqueeze(2) @ u
        square = mixed.square().sum(3, keepdim=True)
        pose = mixed * (square.sqrt() / (1 + square))
        if step < rounds - 1:
            logit += (pose @ u.mT).squeeze(2)
    return np.asarray(pose.squeeze(2).numpy())


@parallel_jit
def with_numba(votes: Array, rounds: int) -> Array:
    batch, lower, upper, _ = votes.shape
    depth = 16  # a constant, so that a capsule is one short vector
    pose = np.zeros((batch, upper, depth), np.float32)
    for b in numba.prange(batch):
        logit = np.zeros((lower, upper), np.float32)
        raised, mixed = np.ones(upper, np.float32), np.empty((upper, depth), np.float32)
        for step in range(rounds):
            mixed[:] = 0
            for i in range(lower):
                total = np.float32(upper)
                # The last round's agreement is added here, so the votes are read once in each round.
                if step > 0:
                    top = np.float32(-1e30)
                    for j in range(upper):
                        agreement = logit[i, j]
                        for d in range(depth):
                            agreement += votes[b, i, j, d] * pose[b, j, d]
                        logit[i, j] = agreement
                        top = max(top, agreement)
                    total = np.float32(0)
                    for j in range(upper):
                        raised[j] = np.exp(logit[i, j] - top)
                        total += raised[j]
                for j in range(upper):
                    coupling = raised[j] / total
                    for d in range(depth):
                        mixed[j, d] += coupling * votes[b, i, j, d]
            for j in range(upper):
                square = np.float32(0)
                for d in range(depth):
                    square += mixed[j, d] * mixed[j, d]
                for d in range(depth):
                    pose[b, j, d] = mixed[j, d] * np.sqrt(square) / (1 + square)
    return pose


def case() -> Case:
    return Case([uniform(16, 1152, 10, 16, low=-0.3, high=0.3), 3], {"torch": with_torch, "numba": with_numba})
