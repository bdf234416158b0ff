import numpy as np
import torch

from cases import Array, Case, uniform


def with_numpy(
    answer: Array, slope: Array, difficulty: Array, ability: Array, prior: Array
) -> tuple[Array, Array, Array]:
    logit = slope[:, None] * (ability - difficulty[:, None])
    log_wrong = -np.log1p(np.exp(logit))
    # With indicators side by side, each direction is one matrix product.
    seen = np.concatenate([answer >= 0, answer == 1], axis=1).astype(np.float32)
    joint = np.concatenate([log_wrong, logit]).T @ seen.T
    joint += np.log(prior)[:, None]
    top = joint.max(axis=0)
    joint -= top
    np.exp(joint, out=joint)
    total = joint.sum(axis=0)
    joint /= total
    counts = seen.T @ joint.T
    return counts[: len(slope)], counts[len(slope) :], top + np.log(total)


def with_torch(
    answer: Array, slope: Array, difficulty: Array, ability: Array, prior: Array
) -> tuple[Array, Array, Array]:
    logit = slope[:, None] * (ability - difficulty[:, None])
    table = torch.from_numpy(np.concatenate([-np.log1p(np.exp(logit)), logit]))
    seen = torch.from_numpy(np.concatenate([answer >= 0, answer == 1], axis=1).view(np.uint8)).float()
    joint = torch.addmm(torch.from_numpy(np.log(prior)), seen, table)
    top = joint.amax(dim=1, keepdim=True)
    total = joint.sub_(top).exp_().sum(dim=1, keepdim=True)
    counts = (seen.T @ joint.div_(total)).numpy()
    return counts[: len(slope)], counts[len(slope) :], (top + total.log())[:, 0].numpy()


def case() -> Case:
    people, items, nodes = 20_000, 60, 41
    slope, difficulty = uniform(items, low=0.5, high=1.5), uniform(items, low=-2, high=2, seed=1)
    skill = uniform(people, 3).sum(axis=1, keepdims=True)
    chance = 1 / (1 + np.exp(-slope * (skill - difficulty)))
    answer = (uniform(people, items, low=0, high=1) < chance).astype(np.int8)
    answer[uniform(people, items, seed=1) > 0.4] = -1
    ability = np.linspace(-4, 4, nodes, dtype=np.float32)
    density = np.exp(-(ability**2) / 2)
    arguments = [answer, slope, difficulty, ability, density / density.sum()]
    return Case(arguments, {"numpy": with_numpy, "torch": with_torch})
