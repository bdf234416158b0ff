import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(xs: Array, ys: Array, cosines: Array, sines: Array, votes: Array) -> Array:
    middle = votes.shape[1] // 2
    for a in prange(votes.shape[0]):
        row, cosine, sine = votes[a], cosines[a], sines[a]
        row[:] = 0
        for p in range(xs.shape[0]):
            row[((xs[p] * cosine + ys[p] * sine + 32768) >> 16) + middle] += 1
    return votes


def case() -> Case:
    ys, xs = (index.astype(np.int32) for index in np.nonzero(uniform(720, 1280, low=0) < 0.04))
    angles = np.deg2rad(np.arange(180))
    cosines, sines = (np.rint(65536 * wave(angles)).astype(np.int32) for wave in (np.cos, np.sin))
    distances = 2 * 1470 + 1
    votes = np.empty((180, distances), np.int32)
    peers = {"Numba": lambda xs, ys, cosines, sines, _: loops(xs, ys, cosines, sines, votes)}
    return Case([xs, ys, cosines, sines, distances], peers, tolerance=0)
