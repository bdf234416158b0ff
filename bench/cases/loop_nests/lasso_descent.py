import numpy as np
from scipy.linalg.blas import daxpy, ddot

from cases import Array, Case, jit, uniform


@jit
def loops(x: Array, y: Array, penalty: float, sweeps: int, w: Array) -> Array:
    p, n = x.shape
    norm = np.empty(p)
    for j in range(p):
        total = 0.0
        for i in range(n):
            total += x[j, i] * x[j, i]
        norm[j] = total
    residual = y.copy()
    w[:] = 0
    for _ in range(sweeps):
        for j in range(p):
            fit = w[j] * norm[j]
            for i in range(n):
                fit += x[j, i] * residual[i]
            change = (fit - min(max(fit, -penalty), penalty)) / norm[j] - w[j]
            if change != 0:
                for i in range(n):
                    residual[i] -= change * x[j, i]
                w[j] += change
    return w


def blas(x: Array, y: Array, penalty: float, sweeps: int) -> Array:
    norm = np.vecdot(x, x).tolist()
    residual, w = y.copy(), [0.0] * len(x)
    for _ in range(sweeps):
        for j, feature in enumerate(x):
            fit = w[j] * norm[j] + ddot(feature, residual)
            change = (fit - min(max(fit, -penalty), penalty)) / norm[j] - w[j]
            if change != 0:
                daxpy(feature, residual, a=-change)
                w[j] += change
    return np.array(w)


def case() -> Case:
    p, n = 400, 1500
    x = uniform(p, n, dtype=np.float64) + 0.5 * uniform(1, n, dtype=np.float64)
    truth = uniform(p, dtype=np.float64) * (uniform(p, seed=1) > 0.7)
    y = truth @ x + uniform(n, dtype=np.float64)
    w = np.empty(p)
    peers = {"SciPy": blas, "Numba": lambda x, y, penalty, sweeps: loops(x, y, penalty, sweeps, w)}
    return Case([x, y, 30.0, 15], peers, tolerance=1e-9)
