import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    m, n, rank = 513, 2000, 24
    v, w, h = uniform(m, n, low=0, high=10), uniform(m, rank, low=0.1), uniform(rank, n, low=0.1)
    ratio, new_w, new_h = np.empty_like(v), np.empty_like(w), np.empty_like(h)

    def with_numpy(v: Array, w: Array, h: Array) -> tuple[Array, Array]:
        np.divide(v, np.matmul(w, h, out=ratio), out=ratio)
        np.multiply(np.matmul((w / w.sum(0)).T, ratio, out=new_h), h, out=new_h)
        np.divide(v, np.matmul(w, new_h, out=ratio), out=ratio)
        np.multiply(np.matmul(ratio, new_h.T, out=new_w), w / new_h.sum(1), out=new_w)
        return new_w, new_h

    def with_torch(*given: Array) -> tuple[Array, Array]:
        v, w, h, q, next_w, next_h = map(torch.from_numpy, (*given, ratio, new_w, new_h))
        torch.div(v, torch.mm(w, h, out=q), out=q)
        torch.mm((w / w.sum(0)).T, q, out=next_h).mul_(h)
        torch.div(v, torch.mm(w, next_h, out=q), out=q)
        torch.mm(q, next_h.T, out=next_w).mul_(w / next_h.sum(1))
        return new_w, new_h

    return Case([v, w, h], {"NumPy": with_numpy, "PyTorch": with_torch})
