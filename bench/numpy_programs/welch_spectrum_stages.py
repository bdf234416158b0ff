"""Averaged power spectrum of Hann-windowed frames, with a radix-2 FFT done by reshaping in stages."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    t = np.arange(512 * 1024)
    return np.sin(0.21 * t) + 0.3 * np.sin(1.3 * t) + rng.normal(0, 0.5, t.size), 1024


def fft_rows(x: Array) -> Array:
    rows, n = x.shape
    z = x.astype(np.complex128).reshape(rows, 1, n)
    while z.shape[1] < n:
        m, half = z.shape[1], z.shape[2] // 2
        twiddle = np.exp(-1j * np.pi * np.arange(m) / m)
        even, odd = z[:, :, :half], z[:, :, half:] * twiddle[:, None]
        z = np.concatenate((even + odd, even - odd), axis=1)
    return z.reshape(rows, n)


def program(signal: Array, n: int) -> Array:
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(n) / n)
    spectra = fft_rows(signal.reshape(-1, n) * window)[:, : n // 2 + 1]
    return np.mean(np.abs(spectra) ** 2, axis=0) / np.sum(window**2)


def for_numba(signal: Array, n: int) -> Array:
    rows = len(signal) // n
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(n) / n)
    twiddle = np.exp(-2j * np.pi * np.arange(n // 2) / n)
    power = np.empty((rows, n // 2 + 1))
    for r in prange(rows):
        a = np.empty(n, np.complex128)
        b = np.empty(n, np.complex128)
        for i in range(n):
            a[i] = signal[r * n + i] * window[i]
        m, half = 1, n // 2
        while m < n:
            for k in range(m):
                w = twiddle[k * half]
                for j in range(half):
                    even, odd = a[2 * k * half + j], a[(2 * k + 1) * half + j] * w
                    b[k * half + j] = even + odd
                    b[(k + m) * half + j] = even - odd
            a, b = b, a
            m, half = 2 * m, half // 2
        for i in range(n // 2 + 1):
            power[r, i] = a[i].real ** 2 + a[i].imag ** 2
    return power.sum(axis=0) / (rows * np.sum(window**2))
