import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

HALVINGS = 24
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


@parallel_jit
def with_numba(score: Array) -> Array:
    rows, width = score.shape
    p = np.empty_like(score)
    for r in numba.prange(rows):
        row, z = score[r], p[r]  # the output row is scratch until the end
        top = np.float32(-1e30)
        for n in range(width):
            z[n] = row[n] * HALF
            top = max(top, z[n])
        tau, step = top - ONE, ONE
        for _ in range(HALVINGS):
            step *= HALF
            middle, mass = tau + step, ZERO
            for n in range(width):
                above = max(z[n] - middle, ZERO)
                mass += above * above
            if mass >= ONE:
                tau = middle
        total = ZERO
        for n in range(width):
            above = max(z[n] - tau, ZERO)
            z[n] = above * above
            total += above * above
        for n in range(width):
            z[n] /= total
    return p


def case() -> Case:
    heads, tokens = 8, 384
    return Case([uniform(heads * tokens, tokens, low=-4, high=4)], {"numba": with_numba})
