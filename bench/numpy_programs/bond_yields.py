"""Yield to maturity and modified duration of each bond in a book, by scalar Newton iteration."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any
FACE = 100.0


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 1200
    return rng.uniform(85, 103, n), rng.uniform(0.02, 0.08, n), rng.integers(4, 61, n)


def price_and_slope(rate: float, coupon: float, periods: int) -> tuple[float, float]:
    value = slope = 0.0
    discount = 1.0
    for k in range(1, periods + 1):
        discount /= 1 + rate / 2
        cash = FACE * coupon / 2
        if k == periods:
            cash += FACE
        value += cash * discount
        slope -= k * cash * discount
    return value, slope / (2 + rate)


def program(prices: Array, coupons: Array, periods: Array, tol: float = 1e-10) -> tuple[Array, Array]:
    ytm = np.empty(len(prices))
    duration = np.empty(len(prices))
    for i, target in enumerate(prices):
        rate, step, tries = coupons[i], 1.0, 0
        while abs(step) > tol and tries < 50:
            value, slope = price_and_slope(rate, coupons[i], periods[i])
            step = (value - target) / slope
            rate -= step
            tries += 1
        ytm[i] = rate
        duration[i] = -slope / value
    return ytm, duration


def for_numba(prices: Array, coupons: Array, periods: Array, tol: float = 1e-10) -> tuple[Array, Array]:
    ytm = np.empty(len(prices))
    duration = np.empty(len(prices))
    for i in prange(len(prices)):
        rate, step, tries = coupons[i], 1.0, 0
        value, slope = 1.0, 0.0
        while abs(step) > tol and tries < 50:
            value, slope, discount = 0.0, 0.0, 1.0
            factor = 1 / (1 + rate / 2)
            for k in range(1, periods[i] + 1):
                discount *= factor
                cash = FACE * coupons[i] / 2
                if k == periods[i]:
                    cash += FACE
                value += cash * discount
                slope -= k * cash * discount
            slope /= 2 + rate
            step = (value - prices[i]) / slope
            rate -= step
            tries += 1
        ytm[i] = rate
        duration[i] = -slope / value
    return ytm, duration
