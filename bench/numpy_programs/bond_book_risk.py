"""Prices, durations and per-sector DV01 of a book of bonds discounted on an interpolated zero curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 25_000
    tenors = np.array([0.0, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30])
    zeros = 0.02 + 0.025 * (1 - np.exp(-tenors / 6))
    book = rng.uniform(0.3, 30, n), rng.uniform(0, 0.08, n), rng.uniform(0, 0.03, n), rng.integers(0, 12, n)
    return (*book, tenors, zeros)


def program(
    maturity: Array, coupon: Array, spread: Array, sector: Array, tenors: Array, zeros: Array, freq: int = 2
) -> tuple[Array, Array, Array]:
    periods = int(np.ceil(maturity.max() * freq))
    times = maturity[:, None] - np.arange(periods) / freq
    cash = np.where(times > 0, 100 * coupon[:, None] / freq, 0.0)
    cash[:, 0] += 100
    pv = cash * np.exp(-(np.interp(times, tenors, zeros) + spread[:, None]) * times)
    price = pv.sum(axis=1)
    duration = (pv * times).sum(axis=1) / price
    return price, duration, np.bincount(sector, weights=price * duration * 1e-4)


def for_numba(
    maturity: Array, coupon: Array, spread: Array, sector: Array, tenors: Array, zeros: Array, freq: int = 2
) -> tuple[Array, Array, Array]:
    n = len(maturity)
    price, duration = np.empty(n), np.empty(n)
    slope = np.diff(zeros) / np.diff(tenors)
    for b in prange(n):
        seg = len(tenors) - 2
        total = moment = 0.0
        for k in range(int(np.ceil(maturity[b] * freq))):
            t = maturity[b] - k / freq
            while seg > 0 and t < tenors[seg]:
                seg -= 1
            rate = zeros[seg] + slope[seg] * (min(t, tenors[-1]) - tenors[seg])
            pv = (100 * coupon[b] / freq + (100.0 if k == 0 else 0.0)) * np.exp(-(rate + spread[b]) * t)
            total += pv
            moment += pv * t
        price[b], duration[b] = total, moment / total
    dv01 = np.zeros(sector.max() + 1)
    for b in range(n):
        dv01[sector[b]] += price[b] * duration[b] * 1e-4
    return price, duration, dv01
