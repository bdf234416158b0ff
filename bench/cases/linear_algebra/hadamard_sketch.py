import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def butterflies(work: Array, first: int, stride: int, count: int) -> None:
    """Transforms count rows that lie stride apart."""
    half = 1
    while half < count:
        for start in range(0, count, 2 * half):
            for i in range(start, start + half):
                top, bottom = work[first + i * stride], work[first + (i + half) * stride]
                for j in range(len(top)):
                    a, b = top[j], bottom[j]
                    top[j], bottom[j] = a + b, a - b
        half *= 2


@parallel_jit
def two_passes(a: Array, sign: Array, rows: Array, levels: int) -> Array:
    m, n = a.shape
    # The low levels and the high levels each work on groups of rows that fit in cache.
    group = 1 << (levels // 2)
    work = np.empty_like(a)
    for g in numba.prange(m // group):
        for i in range(g * group, (g + 1) * group):
            source, target, s = a[i], work[i], sign[i]
            for j in range(n):
                target[j] = s * source[j]
        butterflies(work, g * group, 1, group)
    for g in numba.prange(group):
        butterflies(work, g, group, m // group)
    sketch = np.empty((len(rows), n), np.float32)
    scale = np.float32(1 / np.sqrt(len(rows)))
    for k in numba.prange(len(rows)):
        source, target = work[rows[k]], sketch[k]
        for j in range(n):
            target[j] = scale * source[j]
    return sketch


def case() -> Case:
    levels, columns, kept = 13, 200, 800
    m = 1 << levels
    sign = np.where(uniform(m) < 0, -1, 1).astype(np.float32)
    rows = np.sort(np.argsort(uniform(m, seed=1))[:kept]).astype(np.int32)
    return Case([uniform(m, columns), sign, rows, levels], {"numba": two_passes})
