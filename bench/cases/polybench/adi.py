import numpy as np
from numba import prange

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def eliminate(rate: float, n: int) -> tuple[Array, Array]:
    """All lines of a sweep share one matrix. These are its multipliers and the inverses of its pivots."""
    p, inverse = np.zeros(n), np.zeros(n)
    for i in range(1, n - 1):
        inverse[i] = 1 / (1 + 2 * rate - rate * p[i - 1])
        p[i] = rate * inverse[i]
    return p, inverse


@parallel_jit
def loops(steps: int, u: Array, v: Array) -> Array:
    n = len(u)
    rx = n * n / steps
    ry = rx / 2
    down, down_inverse = eliminate(rx, n)
    along, along_inverse = eliminate(ry, n)
    for x in range(n):
        v[0, x] = v[n - 1, x] = 1
    for _ in range(steps):
        for half in prange(2):
            lo, hi = 1 + half * (n - 2) // 2, 1 + (half + 1) * (n - 2) // 2
            for y in range(1, n - 1):
                source, above, row = u[y, lo - 1 : hi + 1], v[y - 1, lo:hi], v[y, lo:hi]
                scale, carry = down_inverse[y], down[y]
                for x in range(hi - lo):
                    row[x] = (ry * (source[x] + source[x + 2]) + (1 - 2 * ry) * source[x + 1]) * scale + carry * above[
                        x
                    ]
            for y in range(n - 2, 0, -1):
                below, row, carry = v[y + 1, lo:hi], v[y, lo:hi], down[y]
                for x in range(hi - lo):
                    row[x] += carry * below[x]
        for y in prange(1, n - 1):
            above, row, below, line = v[y - 1], v[y], v[y + 1], u[y]
            line[0] = line[n - 1] = last = 1.0
            for x in range(1, n - 1):
                last = (rx * (above[x] + below[x]) + (1 - 2 * rx) * row[x]) * along_inverse[x] + along[x] * last
                line[x] = last
            last = 1.0
            for x in range(n - 2, 0, -1):
                last = line[x] + along[x] * last
                line[x] = last
    return u


def case() -> Case:
    n = 300
    v = np.empty((n, n))
    return Case(
        [20, uniform(n, n, low=0, high=2, dtype=np.float64)],
        {"Numba": lambda steps, u: loops(steps, u, v)},
        tolerance=1e-9,
    )
