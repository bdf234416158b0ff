import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def to_polar(frame: Array, polar: Array) -> None:
    for k in range(polar.shape[1]):
        re, im = frame[2 * k], frame[2 * k + 1]
        magnitude = np.sqrt(re * re + im * im)
        inverse = np.float32(1) / magnitude
        polar[0, k] = magnitude
        polar[1, k] = re * inverse if magnitude > 0 else np.float32(1)
        polar[2, k] = im * inverse if magnitude > 0 else np.float32(0)


@jit
def advance(this: Array, later: Array, blend: np.float32, phase: Array, out: Array) -> None:
    bins = this.shape[1]
    for k in range(bins):
        level = this[0, k] + blend * (later[0, k] - this[0, k])
        out[2 * k], out[2 * k + 1] = level * phase[1, k], level * phase[2, k]
    for k in range(bins):
        turn_re = later[1, k] * this[1, k] + later[2, k] * this[2, k]
        turn_im = later[2, k] * this[1, k] - later[1, k] * this[2, k]
        re, im = phase[1, k], phase[2, k]
        phase[1, k], phase[2, k] = re * turn_re - im * turn_im, re * turn_im + im * turn_re


@parallel_jit
def with_numba(count: int, stft: Array, rate: float) -> Array:
    channels, frames, bins, _ = stft.shape
    # Flat frames tell the compiler that the parts alternate with a stride of two.
    flat = stft.reshape(channels, frames, 2 * bins)
    out = np.empty((channels, count, 2 * bins), np.float32)
    for c in numba.prange(channels):
        # A ring of two frames means that each is converted once.
        ring = np.empty((2, 3, bins), np.float32)
        to_polar(flat[c, 0], ring[0])
        phase = ring[0].copy()
        ready = 0
        for n in range(count):
            t = min(int(n * rate), frames - 2)
            while ready <= t:
                ready += 1
                to_polar(flat[c, ready], ring[ready % 2])
            advance(ring[t % 2], ring[(t + 1) % 2], np.float32(n * rate - t), phase, out[c, n])
    return out.reshape(channels, count, bins, 2)


def case() -> Case:
    channels, frames, bins, rate = 2, 431, 1025, 0.8
    return Case([int((frames - 1) / rate), uniform(channels, frames, bins, 2), rate], {"numba": with_numba})
