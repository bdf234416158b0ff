import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform

BLOCKS = 8


@parallel_jit
def loops(cost: Array, a: Array, b: Array, epsilon: float, steps: int, plan: Array) -> Array:
    m, n = cost.shape
    scale = np.float32(-1 / epsilon)
    for i in prange(m):
        for j in range(n):
            plan[i, j] = np.exp(cost[i, j] * scale)
    u, v = np.ones(m, np.float32), np.ones(n, np.float32)
    partial = np.empty((BLOCKS, n), np.float32)
    for _ in range(steps):
        for block in prange(BLOCKS):
            partial[block] = 0
            for i in range(block * m // BLOCKS, (block + 1) * m // BLOCKS):
                total = np.float32(0)
                for j in range(n):
                    total += plan[i, j] * v[j]
                u[i] = factor = a[i] / total
                for j in range(n):
                    partial[block, j] += plan[i, j] * factor
        for j in range(n):
            total = np.float32(0)
            for block in range(BLOCKS):
                total += partial[block, j]
            v[j] = b[j] / total
    for i in prange(m):
        for j in range(n):
            plan[i, j] *= u[i] * v[j]
    return plan


def case() -> Case:
    m, n = 800, 1000
    cost = ((uniform(m, 1, 2) - uniform(1, n, 2)) ** 2).sum(2)
    a, b = uniform(m, low=0.5), uniform(n, low=0.5)
    plan = np.empty((m, n), np.float32)

    def with_numpy(cost: Array, a: Array, b: Array, epsilon: float, steps: int) -> Array:
        np.exp(np.multiply(cost, np.float32(-1 / epsilon), out=plan), out=plan)
        u, v = np.ones_like(a), np.ones_like(b)
        for _ in range(steps):
            u = a / (plan @ v)
            v = b / (u @ plan)
        np.multiply(plan, u[:, None], out=plan)
        np.multiply(plan, v, out=plan)
        return plan

    def with_torch(cost: Array, a: Array, b: Array, epsilon: float, steps: int) -> Array:
        gibbs = torch.mul(torch.from_numpy(cost), -1 / epsilon, out=torch.from_numpy(plan)).exp_()
        rows, columns = torch.from_numpy(a), torch.from_numpy(b)
        u, v = torch.ones(m), torch.ones(n)
        for _ in range(steps):
            u = rows / (gibbs @ v)
            v = columns / (u @ gibbs)
        gibbs.mul_(u[:, None]).mul_(v)
        return plan

    peers = {
        "NumPy": with_numpy,
        "PyTorch": with_torch,
        "Numba": lambda cost, a, b, epsilon, steps: loops(cost, a, b, epsilon, steps, plan),
    }
    return Case([cost, a / a.sum(), b / b.sum(), 0.2, 30], peers)
