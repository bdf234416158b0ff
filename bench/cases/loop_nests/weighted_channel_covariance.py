import numpy as np
import torch

from cases import Array, Case, uniform


def blas(x: Array, w: Array, scaled: Array, cov: Array) -> Array:
    total = w.sum()
    np.subtract(x, (x @ w / total)[:, None], out=scaled)
    scaled *= np.sqrt(w)
    # NumPy turns a product with the array's own transpose into syrk.
    np.matmul(scaled, scaled.T, out=cov)
    cov /= total - w @ w / total
    return cov


def case() -> Case:
    x = uniform(64, 30000) + uniform(64, 1) + uniform(64, 1, seed=1) * uniform(1, 30000)
    scaled, cov = np.empty_like(x), np.empty((64, 64), np.float32)
    peers = {
        "NumPy": lambda x, w: blas(x, w, scaled, cov),
        "PyTorch": lambda x, w: torch.cov(torch.from_numpy(x), aweights=torch.from_numpy(w)),
    }
    return Case([x, uniform(30000, low=0.1, high=1)], peers)
