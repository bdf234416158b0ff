"""Normalised LMS adaptive filter that removes an echo, with the attenuation reached in dB."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    far = rng.standard_normal(16_000)
    room = rng.standard_normal(128) * np.exp(-np.arange(128) / 25)
    return far, np.convolve(far, room)[: len(far)] + 0.05 * rng.standard_normal(len(far)), 128


def program(far: Array, mic: Array, taps: int, mu: float = 0.5) -> tuple[Array, Array, Any]:
    w = np.zeros(taps)
    err = np.zeros_like(mic)
    for n in range(taps - 1, len(mic)):
        window = far[n - taps + 1 : n + 1][::-1]
        err[n] = mic[n] - np.dot(w, window)
        w += mu * err[n] / (np.dot(window, window) + 1e-8) * window
    half = len(mic) // 2
    erle = 10 * np.log10(np.var(mic[half:]) / np.var(err[half:]))
    return err, w, erle


def for_numba(far: Array, mic: Array, taps: int, mu: float = 0.5) -> tuple[Array, Array, Any]:
    w = np.zeros(taps)
    err = np.zeros(len(mic))
    for n in range(taps - 1, len(mic)):
        window = far[n - taps + 1 : n + 1]
        echo = 0.0
        power = 1e-8
        for k in range(taps):
            echo += w[k] * window[k]
            power += window[k] * window[k]
        err[n] = mic[n] - echo
        gain = mu * err[n] / power
        for k in range(taps):
            w[k] += gain * window[k]
    half = len(mic) // 2
    return err, w[::-1].copy(), 10 * np.log10(np.var(mic[half:]) / np.var(err[half:]))
