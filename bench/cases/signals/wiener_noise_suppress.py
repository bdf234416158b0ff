import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

PRESENT = 31.62  # the signal-to-noise ratio that is expected where there is speech: 15 dB


@parallel_jit
def with_numba(noisy: Array, first_noise: Array, memory: float, least: float) -> Array:
    channels, frames, bins, _ = noisy.shape
    clean = np.empty_like(noisy)
    zero, one, keep, floor = np.float32(0), np.float32(1), np.float32(memory), np.float32(least)
    odds, slope = np.float32(1 + PRESENT), np.float32(-PRESENT / (1 + PRESENT))
    for c in numba.prange(channels):
        noise, speech = first_noise[c].copy(), np.zeros(bins, np.float32)
        power, absent = np.empty(bins, np.float32), np.empty(bins, np.float32)
        for t in range(frames):
            source, target = noisy[c, t].reshape(-1), clean[c, t].reshape(-1)
            for f in range(bins):
                power[f] = source[2 * f] * source[2 * f] + source[2 * f + 1] * source[2 * f + 1]
                absent[f] = max(slope * power[f] / noise[f], np.float32(-60))  # exp is slow where it underflows
            # The exponential has a loop of its own, so that the others vectorize.
            for f in range(bins):
                absent[f] = np.exp(absent[f])
            for f in range(bins):
                absence = one - one / (one + odds * absent[f])
                level = noise[f] + np.float32(0.2) * absence * (power[f] - noise[f])
                prior = keep * speech[f] + (one - keep) * max(power[f] - level, zero)
                gain = max(prior / (level + prior), floor)
                noise[f], speech[f] = level, gain * gain * power[f]
                target[2 * f], target[2 * f + 1] = gain * source[2 * f], gain * source[2 * f + 1]
    return clean


def case() -> Case:
    channels, frames, bins = 8, 625, 257
    t, f = np.mgrid[:frames, :bins]
    loudness = 1 + 8 * (np.sin(t / 9) > 0.4) * (np.cos(f / 2 + t / 40) > 0.5)
    noisy = (uniform(channels, frames, bins, 2) * loudness[..., None]).astype(np.float32)
    return Case([noisy, uniform(channels, bins, low=0.5, high=0.9), 0.98, 0.1], {"Numba": with_numba}, tolerance=5e-4)
