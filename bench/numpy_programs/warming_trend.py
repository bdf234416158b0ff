"""Monthly anomalies, per-cell trends and the area-weighted mean of a temperature record with gaps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    t = np.arange(480)[:, None, None]
    temp = 285 + 8 * np.sin(2 * np.pi * t / 12) + 0.002 * t + rng.standard_normal((480, 48, 96))
    temp[rng.random(temp.shape) < 0.08] = np.nan
    return temp, np.linspace(-88, 88, 48)


def program(temp: Array, lat: Array) -> tuple[Array, Array]:
    nt, ny, nx = temp.shape
    by_year = temp.reshape(-1, 12, ny, nx)
    anom = (by_year - np.nanmean(by_year, axis=0)).reshape(nt, ny, nx)
    valid = ~np.isnan(anom)
    weight = np.cos(np.deg2rad(lat))[None, :, None] * valid
    global_mean = np.nansum(anom * weight, axis=(1, 2)) / weight.sum(axis=(1, 2))
    decade = np.where(valid, np.arange(nt)[:, None, None] / 120, np.nan)
    decade -= np.nanmean(decade, axis=0)
    trend = np.nansum(decade * anom, axis=0) / np.nansum(decade**2, axis=0)
    return global_mean, trend


def for_numba(temp: Array, lat: Array) -> tuple[Array, Array]:
    nt, ny, nx = temp.shape
    trend = np.empty((ny, nx))
    num = np.zeros((ny, nt))
    den = np.zeros((ny, nt))
    for y in prange(ny):
        w = np.cos(np.deg2rad(lat[y]))
        clim = np.zeros((12, nx))
        count = np.zeros((12, nx))
        centre = np.zeros(nx)
        for t in range(nt):
            for x in range(nx):
                if not np.isnan(temp[t, y, x]):
                    clim[t % 12, x] += temp[t, y, x]
                    count[t % 12, x] += 1
                    centre[x] += t / 120
        for x in range(nx):
            seen = 0.0
            for m in range(12):
                clim[m, x] /= count[m, x]
                seen += count[m, x]
            centre[x] /= seen
        sxy = np.zeros(nx)
        sxx = np.zeros(nx)
        for t in range(nt):
            for x in range(nx):
                if not np.isnan(temp[t, y, x]):
                    a = temp[t, y, x] - clim[t % 12, x]
                    d = t / 120 - centre[x]
                    sxy[x] += d * a
                    sxx[x] += d * d
                    num[y, t] += w * a
                    den[y, t] += w
        for x in range(nx):
            trend[y, x] = sxy[x] / sxx[x]
    return num.sum(axis=0) / den.sum(axis=0), trend
