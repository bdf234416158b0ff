import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(iq: Array, half: int) -> tuple[Array, Array]:
    captures, places = iq.shape[0], iq.shape[1] - 2 * half + 1
    metric, start = np.empty((captures, places), np.float32), np.empty(captures, np.int64)
    for b in numba.prange(captures):
        flat = iq[b].ravel()
        old, mid, new = flat, flat[2 * half :], flat[4 * half :]
        p_re, p_im, energy = 0, 0, 0
        for n in range(half):
            p_re += old[2 * n] * mid[2 * n] + old[2 * n + 1] * mid[2 * n + 1]
            p_im += old[2 * n] * mid[2 * n + 1] - old[2 * n + 1] * mid[2 * n]
            energy += mid[2 * n] * mid[2 * n] + mid[2 * n + 1] * mid[2 * n + 1]
        peak, where = np.float32(-1), 0
        for d in range(places):
            x, y, e = np.float32(p_re), np.float32(p_im), np.float32(energy)
            value = (x * x + y * y) / (e * e + np.float32(1))
            metric[b, d] = value
            if value > peak:
                peak, where = value, d
            if d < places - 1:
                mid_re, mid_im, new_re, new_im = mid[2 * d], mid[2 * d + 1], new[2 * d], new[2 * d + 1]
                p_re += mid_re * (new_re - old[2 * d]) + mid_im * (new_im - old[2 * d + 1])
                p_im += mid_re * (new_im + old[2 * d + 1]) - mid_im * (new_re + old[2 * d])
                energy += new_re * new_re + new_im * new_im - mid_re * mid_re - mid_im * mid_im
        start[b] = where
    return metric, start


def case() -> Case:
    half = 256
    iq = uniform(32, 30720, 2, dtype=np.int16, low=-2048, high=2048)
    for b, capture in enumerate(iq):
        at = 1000 + 811 * b
        capture[at + half : at + 2 * half] = capture[at : at + half]
    return Case([iq, half], {"numba": with_numba})
