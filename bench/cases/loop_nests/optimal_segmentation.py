import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, best: Array, cut: Array, starts: Array) -> tuple[Array, float]:
    n, segments = len(x), len(starts)
    s, ss = np.zeros(n + 1), np.zeros(n + 1)
    for i in range(n):
        s[i + 1] = s[i] + x[i]
        ss[i + 1] = ss[i] + x[i] * x[i]
    for j in range(1, n + 1):
        best[0, j] = ss[j] - s[j] * s[j] / j
        cut[0, j] = 0
    for k in range(1, segments):
        for j in prange(k + 1, n + 1):
            least, at = 1e300, k
            for i in range(k, j):
                total = best[k - 1, i] + ss[j] - ss[i] - (s[j] - s[i]) ** 2 / (j - i)
                if total < least:
                    least, at = total, i
            best[k, j] = least
            cut[k, j] = at
    end = n
    for k in range(segments - 1, -1, -1):
        end = cut[k, end]
        starts[k] = end
    return starts, best[segments - 1, n]


def case() -> Case:
    n, segments = 1000, 8
    x = np.repeat(uniform(10, dtype=np.float64, low=-3, high=3), n // 10) + uniform(n, dtype=np.float64)
    best, cut = np.empty((segments, n + 1)), np.empty((segments, n + 1), np.int32)
    starts = np.empty(segments, np.int32)
    return Case([x, segments], {"Numba": lambda x, k: loops(x, best, cut, starts)}, tolerance=1e-9)
