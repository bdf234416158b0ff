"""Reflectance of an absorbing multilayer coating over wavelength and angle, from 2x2 transfer matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    index = np.tile([2.3 + 0.002j, 1.45 + 0.0005j], 8)
    thickness = 550 / (4 * index.real) * rng.uniform(0.9, 1.1, 16)
    return index, thickness, np.linspace(400, 800, 100), np.linspace(0, 1.2, 10)


def layer_matrix(admittance: Any, phase: Any) -> Array:
    c, s = np.cos(phase), np.sin(phase)
    return np.array([[c, -1j * s / admittance], [-1j * s * admittance, c]])


def program(index: Array, thickness: Array, wavelengths: Array, angles: Array, substrate: float = 1.52) -> Array:
    reflectance = np.zeros((len(wavelengths), len(angles)))
    for i, wavelength in enumerate(wavelengths):
        for j, angle in enumerate(angles):
            sin2 = np.sin(angle) ** 2
            total = np.eye(2, dtype=complex)
            for n, d in zip(index, thickness):
                eta = np.sqrt(n * n - sin2)
                total = total @ layer_matrix(eta, 2 * np.pi * eta * d / wavelength)
            b, c = total @ np.array([1.0, np.sqrt(substrate**2 - sin2)])
            reflectance[i, j] = abs((np.cos(angle) * b - c) / (np.cos(angle) * b + c)) ** 2
    return reflectance


def for_numba(index: Array, thickness: Array, wavelengths: Array, angles: Array, substrate: float = 1.52) -> Array:
    reflectance = np.empty((len(wavelengths), len(angles)))
    for i in prange(len(wavelengths)):
        for j in range(len(angles)):
            sin2 = np.sin(angles[j]) ** 2
            m00, m01, m10, m11 = 1 + 0j, 0j, 0j, 1 + 0j
            for k in range(len(index)):
                eta = np.sqrt(index[k] * index[k] - sin2)
                phase = 2 * np.pi * eta * thickness[k] / wavelengths[i]
                c, s = np.cos(phase), -1j * np.sin(phase)
                upper, lower = s / eta, s * eta
                m00, m01 = m00 * c + m01 * lower, m00 * upper + m01 * c
                m10, m11 = m10 * c + m11 * lower, m10 * upper + m11 * c
            exit_eta = np.sqrt(substrate**2 - sin2)
            front, back = np.cos(angles[j]) * (m00 + m01 * exit_eta), m10 + m11 * exit_eta
            reflectance[i, j] = abs((front - back) / (front + back)) ** 2
    return reflectance
