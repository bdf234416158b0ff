import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    n, m = 900, 500
    centered, cov = np.empty((n, m)), np.empty((m, m))

    def with_numpy(data: Array) -> Array:
        np.subtract(data, data.mean(axis=0), out=centered)
        np.matmul(centered.T, centered, out=cov)
        np.multiply(cov, 1 / (n - 1), out=cov)
        return cov

    return Case([uniform(n, m, low=0, high=4, dtype=np.float64)], {"NumPy": with_numpy}, tolerance=1e-9)
