import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(steps: int, a: Array) -> Array:
    """Only the left neighbour must wait for the previous point, so the other eight are added first."""
    n = len(a)
    others = np.empty(n - 2)
    for _ in range(steps):
        for i in range(n - 2):
            above, row, below = a[i], a[i + 1], a[i + 2]
            for j in range(n - 2):
                outer = above[j] + above[j + 1] + above[j + 2] + below[j] + below[j + 1] + below[j + 2]
                others[j] = (outer + row[j + 1] + row[j + 2]) / 9
            last = row[0]
            for j in range(n - 2):
                last = others[j] + last / 9
                row[j + 1] = last
    return a


def case() -> Case:
    return Case([20, uniform(400, 400, low=1, high=2, dtype=np.float64)], {"Numba": loops}, tolerance=1e-9)
