import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

GROUP = 8


@parallel_jit
def with_numba(re: Array, im: Array, alpha: float, beta: float) -> tuple[Array, Array, Array]:
    bursts, length = re.shape
    out_re, out_im, offset = np.empty_like(re), np.empty_like(im), np.empty(bursts, np.float32)
    one, turn, fast, slow = np.float32(1), np.float32(2 * np.pi), np.float32(alpha), np.float32(beta)
    # Several bursts advance together, to hide the latency of each loop's feedback.
    for group in numba.prange((bursts + GROUP - 1) // GROUP):
        first = group * GROUP
        count = min(GROUP, bursts - first)
        phase, frequency = np.zeros(count, np.float32), np.zeros(count, np.float32)
        for n in range(length):
            for k in range(count):
                b = first + k
                c, s = np.cos(phase[k]), np.sin(phase[k])
                i, q = re[b, n] * c + im[b, n] * s, im[b, n] * c - re[b, n] * s
                out_re[b, n], out_im[b, n] = i, q
                error = min(max(np.copysign(one, i) * q - np.copysign(one, q) * i, -one), one)
                frequency[k] += slow * error
                ahead = phase[k] + frequency[k] + fast * error
                phase[k] = ahead - turn * np.rint(ahead / turn)
        for k in range(count):
            offset[first + k] = frequency[k]
    return out_re, out_im, offset


def case() -> Case:
    bursts, length = 192, 3000
    symbols = np.pi / 4 + np.pi / 2 * uniform(bursts, length, dtype=np.int32, low=0, high=4)
    # The offsets are within the loop's lock range, so rounding cannot flip a decision.
    angle = symbols + 0.3 * uniform(bursts, 1) + 0.01 * uniform(bursts, 1, seed=1) * np.arange(length)
    re = (np.cos(angle) + 0.15 * uniform(bursts, length, seed=2)).astype(np.float32)
    im = (np.sin(angle) + 0.15 * uniform(bursts, length, seed=3)).astype(np.float32)
    return Case([re, im, 0.08, 0.002], {"Numba": with_numba})
