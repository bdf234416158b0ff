import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BLOCK = 1024


@parallel_jit
def with_numba(x: Array, c: Array) -> Array:
    memory, orders, _ = c.shape
    length = x.shape[0] - memory + 1
    y = np.empty((length, 2), np.float32)
    # Each block is split into planes that stay in cache, and raised one order at a time.
    for block in numba.prange((length + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        count = min(BLOCK, length - start)
        span = count + memory - 1
        source, target = x[start : start + span].reshape(-1), y[start : start + count].reshape(-1)
        re, im, power = np.empty(span, np.float32), np.empty(span, np.float32), np.empty(span, np.float32)
        for n in range(span):
            re[n], im[n] = source[2 * n], source[2 * n + 1]
            power[n] = re[n] * re[n] + im[n] * im[n]
        sum_re, sum_im = np.zeros(count, np.float32), np.zeros(count, np.float32)
        for k in range(orders):
            for m in range(memory):
                a, b, late_re, late_im = c[m, k, 0], c[m, k, 1], re[memory - 1 - m :], im[memory - 1 - m :]
                for n in range(count):
                    u, v = late_re[n], late_im[n]
                    sum_re[n] += a * u - b * v
                    sum_im[n] += a * v + b * u
            for n in range(span):
                re[n] *= power[n]
                im[n] *= power[n]
        for n in range(count):
            target[2 * n], target[2 * n + 1] = sum_re[n], sum_im[n]
    return y


def case() -> Case:
    return Case([uniform(614400, 2, low=-0.7, high=0.7), uniform(6, 4, 2)], {"Numba": with_numba})
