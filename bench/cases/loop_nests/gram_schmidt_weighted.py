import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def inner(a: Array, b: Array, w: Array) -> float:
    total = 0.0
    for n in range(len(w)):
        total += w[n] * a[n] * b[n]
    return total


@jit
def project_out(v: Array, unit: Array, w: Array) -> None:
    dot = inner(unit, v, w)
    for n in range(len(w)):
        v[n] -= dot * unit[n]


@jit
def normalize(v: Array, w: Array) -> None:
    scale = 1 / np.sqrt(inner(v, v, w))
    for n in range(len(w)):
        v[n] *= scale


@jit
def left_looking(modes: Array, w: Array, q: Array) -> Array:
    for k in range(len(modes)):
        for n in range(len(w)):
            q[k, n] = modes[k, n]
        for j in range(k):
            project_out(q[k], q[j], w)
        normalize(q[k], w)
    return q


@parallel_jit
def right_looking(modes: Array, w: Array, q: Array) -> Array:
    for k in prange(len(modes)):
        for n in range(len(w)):
            q[k, n] = modes[k, n]
    for j in range(len(modes)):
        normalize(q[j], w)
        for k in prange(j + 1, len(modes)):
            project_out(q[k], q[j], w)
    return q


def case() -> Case:
    modes = uniform(60, 4000, dtype=np.float64)
    q = np.empty_like(modes)
    peers = {
        "Numba": lambda modes, w: left_looking(modes, w, q),
        "Numba, threads": lambda modes, w: right_looking(modes, w, q),
    }
    return Case([modes, uniform(4000, dtype=np.float64, low=0.5, high=1.5)], peers, tolerance=1e-9)
