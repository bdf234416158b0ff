"""Broadband delay-and-sum beam power of a hydrophone line array from complex spectra."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any
SOUND_SPEED = 1500.0


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    shape = (64, 32, 48)
    spectra = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    return spectra, np.linspace(200, 1000, 64), 0.75 * np.arange(32), np.linspace(-90, 90, 361)


def program(spectra: Array, freqs: Array, positions: Array, bearings: Array) -> tuple[Array, Any]:
    delays = np.outer(np.sin(np.radians(bearings)), positions) / SOUND_SPEED
    taper = np.hanning(len(positions))
    power = np.zeros(len(bearings))
    for f, snapshots in zip(freqs, spectra):
        cov = snapshots @ snapshots.conj().T / snapshots.shape[1]
        steer = taper * np.exp(-2j * np.pi * f * delays)
        power += np.sum((steer.conj() @ cov) * steer, axis=1).real
    level = 10 * np.log10(power / power.max())
    return level, bearings[np.argmax(power)]


def for_numba(spectra: Array, freqs: Array, positions: Array, bearings: Array) -> tuple[Array, Any]:
    nb, m = len(bearings), len(positions)
    slowness = np.sin(np.radians(bearings)) / SOUND_SPEED
    taper = np.hanning(m)
    power = np.zeros(nb)
    steer = np.empty((nb, m), dtype=np.complex128)
    for k in range(len(freqs)):
        cov = spectra[k] @ np.conj(spectra[k]).T
        for b in prange(nb):
            for j in range(m):
                phase = 2 * np.pi * freqs[k] * slowness[b] * positions[j]
                steer[b, j] = complex(taper[j] * np.cos(phase), taper[j] * np.sin(phase))
        left = steer @ cov
        for b in range(nb):
            s = 0.0
            for j in range(m):
                s += left[b, j].real * steer[b, j].real + left[b, j].imag * steer[b, j].imag
            power[b] += s / spectra.shape[2]
    return 10 * np.log10(power / power.max()), bearings[np.argmax(power)]
