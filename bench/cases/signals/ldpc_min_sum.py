import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit


@parallel_jit
def loops(llr: Array, checks: Array, belief: Array) -> Array:
    rows, degree = checks.shape
    for b in prange(llr.shape[0]):
        frame = belief[b]
        for n in range(llr.shape[1]):
            frame[n] = llr[b, n]
        message = np.zeros((rows, degree), np.float32)
        incoming = np.empty(degree, np.float32)
        for _ in range(8):
            for m in range(rows):
                least = second = np.float32(1e30)
                scale = np.float32(0.75)
                for d in range(degree):
                    value = frame[checks[m, d]] - message[m, d]
                    incoming[d] = value
                    second = min(second, max(least, abs(value)))
                    least = min(least, abs(value))
                    scale = -scale if value < 0 else scale
                for d in range(degree):
                    value = incoming[d]
                    reply = (-scale if value < 0 else scale) * (second if abs(value) == least else least)
                    message[m, d] = reply
                    frame[checks[m, d]] = value + reply
    return belief


def case() -> Case:
    rng = np.random.default_rng(0)
    length, sigma = 1944, 0.75
    checks = np.concatenate([rng.permutation(length) for _ in range(3)]).reshape(-1, 6).astype(np.int32)
    llr = (2 / sigma**2 * rng.normal(1, sigma, (32, length))).astype(np.float32)
    belief = np.empty_like(llr)
    return Case([llr, checks], {"Numba": lambda llr, checks: loops(llr, checks, belief)})
