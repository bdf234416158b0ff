"""Eight variables for 80,000 job spells of 10,000 workers at 900 firms."""

import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def demean(x: Array, group: Array, share: Array) -> None:
    total = np.zeros(len(share))
    for n in range(len(x)):
        total[group[n]] += x[n]
    total *= share
    for n in range(len(x)):
        x[n] -= total[group[n]]


@jit
def shares(group: Array, groups: int) -> Array:
    count = np.zeros(groups)
    for g in group:
        count[g] += 1
    result: Array = 1 / np.maximum(count, 1)
    return result


@parallel_jit
def with_numba(x: Array, worker: Array, firm: Array, workers: int, firms: int, sweeps: int) -> Array:
    # Unsigned, so that no index is tested for wrapping around.
    who, where = worker.view(np.uint32), firm.view(np.uint32)
    worker_share, firm_share = shares(who, workers), shares(where, firms)
    for k in numba.prange(len(x)):
        for _ in range(sweeps):
            demean(x[k], who, worker_share)
            demean(x[k], where, firm_share)
    return x


def case() -> Case:
    worker = np.sort(uniform(80000, dtype=np.int32, low=0, high=10000))
    firm = uniform(80000, dtype=np.int32, low=0, high=900, seed=1)
    arguments: list[Array | float] = [uniform(8, 80000, dtype=np.float64), worker, firm, 10000, 900, 6]
    return Case(arguments, {"numba": with_numba}, tolerance=1e-10, restores=True)
