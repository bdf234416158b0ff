import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    n, m = 1260, 150
    table = uniform(n, m, dtype=np.float64) + uniform(n, 1, dtype=np.float64)
    table[uniform(n, m, low=0, high=1, seed=1) < 0.05] = np.nan
    present, value, squared = (np.empty_like(table) for _ in range(3))
    r = np.empty((m, m))

    def products(x: Array) -> Array:
        missing = np.isnan(x)
        np.logical_not(missing, out=present)
        np.copyto(value, x)
        np.copyto(value, 0, where=missing)
        np.square(value, out=squared)
        count, total = present.T @ present, value.T @ present
        spread = count * (squared.T @ present) - total * total
        np.divide(count * (value.T @ value) - total * total.T, np.sqrt(spread * spread.T), out=r)
        return r

    return Case([table], {"NumPy": products}, tolerance=1e-10)
