import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

P = 8  # spectral element codes fix the order when they compile


@parallel_jit
def loops(u: Array, d: Array, metric: Array, gradient: Array) -> Array:
    for e in prange(len(u)):
        for k in range(P):
            for j in range(P):
                for i in range(P):
                    ur = us = ut = 0.0
                    for m in range(P):
                        ur += d[i, m] * u[e, k, j, m]
                        us += d[j, m] * u[e, k, m, i]
                        ut += d[k, m] * u[e, m, j, i]
                    for c in range(3):
                        gradient[c, e, k, j, i] = (
                            metric[c, 0, e, k, j, i] * ur
                            + metric[c, 1, e, k, j, i] * us
                            + metric[c, 2, e, k, j, i] * ut
                        )
    return gradient


def case() -> Case:
    shape = (600, P, P, P)
    local, gradient = np.empty((3, *shape)), np.empty((3, *shape))

    def with_numpy(u: Array, d: Array, metric: Array) -> Array:
        np.matmul(u.reshape(-1, P), d.T, out=local[0].reshape(-1, P))
        np.matmul(d, u, out=local[1])
        np.matmul(d, u.reshape(-1, P, P * P), out=local[2].reshape(-1, P, P * P))
        np.einsum("cr...,r...->c...", metric, local, out=gradient)
        return gradient

    arguments = [uniform(*extents, dtype=np.float64) for extents in (shape, (P, P), (3, 3, *shape))]
    peers = {"NumPy": with_numpy, "Numba": lambda u, d, metric: loops(u, d, metric, gradient)}
    return Case(arguments, peers, tolerance=1e-9)
