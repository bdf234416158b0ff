import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform

MIDDLE, PI, HALF_PI = np.float32(127.5), np.float32(np.pi), np.float32(np.pi / 2)
C1, C3, C5, C7, C9 = (np.float32(c) for c in (0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351))


@parallel_jit
def loops(flat: Array, gain: np.float32, audio: Array) -> Array:
    for n in prange(audio.shape[0]):
        i0, q0 = np.float32(flat[2 * n]) - MIDDLE, np.float32(flat[2 * n + 1]) - MIDDLE
        i1, q1 = np.float32(flat[2 * n + 2]) - MIDDLE, np.float32(flat[2 * n + 3]) - MIDDLE
        re, im = i1 * i0 + q1 * q0, q1 * i0 - i1 * q0
        x, y = abs(re), abs(im)
        t = min(x, y) / max(x, y)
        s = t * t
        angle = t * (C1 + s * (C3 + s * (C5 + s * (C7 + s * C9))))
        angle = HALF_PI - angle if y > x else angle
        angle = PI - angle if re < 0 else angle
        audio[n] = gain * (-angle if im < 0 else angle)
    return audio


def case() -> Case:
    count = 2_400_000
    phase = np.cumsum(uniform(count, dtype=np.float64, low=-2, high=2))
    iq = np.rint(127.5 + 100 * np.stack([np.cos(phase), np.sin(phase)], axis=1)).astype(np.uint8)
    audio = np.empty(count - 1, np.float32)
    centred = np.empty((count, 2), np.float32)
    step = np.empty(count - 1, np.complex64)

    def numpy(iq: Array, gain: float) -> Array:
        z = np.subtract(iq, MIDDLE, out=centred).view(np.complex64).ravel()
        np.multiply(z[1:], np.conjugate(z[:-1], out=step), out=step)
        np.arctan2(step.imag, step.real, out=audio)
        np.multiply(audio, gain, out=audio)
        return audio

    peers = {"NumPy": numpy, "Numba": lambda iq, gain: loops(iq.ravel(), np.float32(gain), audio)}
    return Case([iq, 0.5], peers)
