import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def recursion(
    count: int, start: Array, time: Array, kind: Array, base: Array, excite: Array, decay: Array, horizon: float
) -> Array:
    kinds = len(base)
    offspring = excite.sum(axis=0)
    quiet = -horizon * base.sum()
    likelihood = np.empty(count)
    for s in numba.prange(count):
        memory = np.zeros(kinds)
        last, total = 0.0, quiet
        for e in range(start[s], start[s + 1]):
            k, gap = kind[e], time[e] - last
            intensity = base[k]
            for d in range(kinds):
                memory[d] *= np.exp(-decay[d] * gap)
                intensity += excite[k, d] * memory[d]
            total += np.log(intensity) - offspring[k] * (1 - np.exp(-decay[k] * (horizon - time[e])))
            memory[k] += decay[k]
            last = time[e]
        likelihood[s] = total
    return likelihood


@parallel_jit
def intensities(start: Array, kind: Array, base: Array, excite: Array, decay: Array, fade: Array) -> Array:
    intensity = np.empty(len(kind))
    for s in numba.prange(len(start) - 1):
        memory = np.zeros(len(base))
        for e in range(start[s], start[s + 1]):
            k = kind[e]
            total = base[k]
            for d in range(len(base)):
                memory[d] *= fade[e, d]
                total += excite[k, d] * memory[d]
            intensity[e] = total
            memory[k] += decay[k]
    return intensity


def vector_exp(
    count: int, start: Array, time: Array, kind: Array, base: Array, excite: Array, decay: Array, horizon: float
) -> Array:
    # Numba's exp is scalar, so PyTorch takes all the exponentials first. No sequence is empty.
    gap = np.diff(time, prepend=0)
    gap[start[:count]] = time[start[:count]]
    fade = torch.outer(torch.from_numpy(gap), torch.from_numpy(-decay)).exp_().numpy()
    terms = np.log(intensities(start, kind, base, excite, decay, fade))
    terms -= excite.sum(axis=0)[kind] * (1 - np.exp(decay[kind] * (time - horizon)))
    likelihood: Array = np.add.reduceat(terms, start[:count]) - horizon * base.sum()
    return likelihood


def case() -> Case:
    count, kinds, horizon = 300, 20, 100.0
    lengths = uniform(count, dtype=np.int64, low=40, high=500)
    start = np.concatenate([[0], np.cumsum(lengths)])
    time = np.concatenate(
        [np.sort(uniform(int(n), dtype=np.float64, low=0, high=horizon, seed=s)) for s, n in enumerate(lengths)]
    )
    kind = uniform(len(time), dtype=np.int32, low=0, high=kinds)
    base = uniform(kinds, dtype=np.float64, low=0.02, high=0.1)
    excite = uniform(kinds, kinds, dtype=np.float64, low=0, high=1.2 / kinds)
    decay = uniform(kinds, dtype=np.float64, low=0.2, high=3, seed=1)
    peers = {"numba": recursion, "torch_numba": vector_exp}
    return Case([count, start, time, kind, base, excite, decay, horizon], peers, tolerance=1e-10)
