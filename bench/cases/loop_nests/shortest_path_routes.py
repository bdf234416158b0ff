import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def start(weight: Array, distance: Array, previous: Array) -> None:
    for i in range(weight.shape[0]):
        for j in range(weight.shape[0]):
            distance[i, j] = weight[i, j]
            previous[i, j] = -1 if i == j else i


@jit
def relax(distance: Array, previous: Array, i: int, k: int) -> None:
    first = distance[i, k]
    for j in range(distance.shape[0]):
        through = first + distance[k, j]
        if through < distance[i, j]:
            distance[i, j] = through
            previous[i, j] = previous[k, j]


@jit
def serial(weight: Array, distance: Array, previous: Array) -> tuple[Array, Array]:
    start(weight, distance, previous)
    for k in range(weight.shape[0]):
        for i in range(weight.shape[0]):
            relax(distance, previous, i, k)
    return distance, previous


@parallel_jit
def threaded(weight: Array, distance: Array, previous: Array) -> tuple[Array, Array]:
    start(weight, distance, previous)
    for k in range(weight.shape[0]):
        for i in prange(weight.shape[0]):
            relax(distance, previous, i, k)
    return distance, previous


def case() -> Case:
    n = 300
    weight = uniform(n, n, low=1, high=100)
    np.fill_diagonal(weight, 0)
    distance, previous = np.empty_like(weight), np.empty((n, n), np.int32)
    peers = {
        "Numba": lambda weight: threaded(weight, distance, previous),
        "Numba, one thread": lambda weight: serial(weight, distance, previous),
    }
    return Case([weight], peers)
