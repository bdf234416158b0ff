import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(y: Array, weight: Array) -> Array:
    rows, n = y.shape
    fit = np.empty_like(y)
    for r in numba.prange(rows):
        totals, masses, first = np.empty(n), np.empty(n), np.empty(n + 1, np.int64)
        blocks = 0
        for i in range(n):
            total, mass, start = weight[r, i] * y[r, i], weight[r, i], i
            # Cross-multiplying compares the means without a division.
            while blocks > 0 and totals[blocks - 1] * mass > total * masses[blocks - 1]:
                blocks -= 1
                total, mass, start = total + totals[blocks], mass + masses[blocks], first[blocks]
            totals[blocks], masses[blocks], first[blocks] = total, mass, start
            blocks += 1
        first[blocks] = n
        for b in range(blocks):
            level = totals[b] / masses[b]
            for i in range(first[b], first[b + 1]):
                fit[r, i] = level
    return fit


def case() -> Case:
    # Each row is a noisy dose-response curve.
    y = np.tanh(np.linspace(-3, 3, 1500)) + 0.3 * uniform(300, 1500, dtype=np.float64)
    weight = uniform(300, 1500, dtype=np.float64, low=0.5, high=2, seed=1)
    return Case([y, weight], {"numba": loops}, tolerance=1e-9)
