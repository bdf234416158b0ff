import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    n, m = 700, 600
    z, corr = np.empty((n, m)), np.empty((m, m))

    def with_numpy(data: Array) -> Array:
        np.subtract(data, data.mean(axis=0), out=z)
        deviation = np.sqrt(np.einsum("ij,ij->j", z, z) / n)
        np.multiply(z, 1 / (np.sqrt(n) * np.where(deviation <= 0.1, 1, deviation)), out=z)
        np.matmul(z.T, z, out=corr)
        np.fill_diagonal(corr, 1)
        return corr

    return Case([uniform(n, m, low=0, high=4, dtype=np.float64)], {"NumPy": with_numpy}, tolerance=1e-9)
