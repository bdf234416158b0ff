"""Sharpe ratio and maximum drawdown of a moving-average crossover strategy on many assets."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any
TRADING_DAYS = 252


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return 50 * np.exp(np.cumsum(rng.normal(2e-4, 0.015, (2520, 400)), axis=0)), 20, 100


def moving_average(x: Array, window: int) -> Array:
    c = np.vstack([np.zeros((1, x.shape[1])), np.cumsum(x, axis=0)])
    return (c[window:] - c[:-window]) / window


def program(prices: Array, fast: int, slow: int, fee: float = 5e-4) -> tuple[Array, Array]:
    position = np.sign(moving_average(prices, fast)[slow - fast :] - moving_average(prices, slow))[:-1]
    returns = prices[slow:] / prices[slow - 1 : -1] - 1
    pnl = position * returns - fee * np.abs(np.diff(position, axis=0, prepend=0))
    equity = np.cumprod(1 + pnl, axis=0)
    drawdown = 1 - equity / np.maximum.accumulate(equity, axis=0)
    sharpe = np.sqrt(TRADING_DAYS) * pnl.mean(axis=0) / pnl.std(axis=0, ddof=1)
    return sharpe, drawdown.max(axis=0)


def for_numba(prices: Array, fast: int, slow: int, fee: float = 5e-4) -> tuple[Array, Array]:
    days, m = prices.shape
    short = prices[slow - fast : slow].sum(axis=0)
    long = prices[:slow].sum(axis=0)
    held, peak, worst = np.zeros(m), np.zeros(m), np.zeros(m)
    s1, s2, equity = np.zeros(m), np.zeros(m), np.ones(m)
    for t in range(slow, days):
        for a in range(m):
            position = np.sign(short[a] / fast - long[a] / slow)
            pnl = position * (prices[t, a] / prices[t - 1, a] - 1) - fee * abs(position - held[a])
            held[a] = position
            s1[a] += pnl
            s2[a] += pnl * pnl
            equity[a] *= 1 + pnl
            peak[a] = max(peak[a], equity[a])
            worst[a] = max(worst[a], 1 - equity[a] / peak[a])
            short[a] += prices[t, a] - prices[t - fast, a]
            long[a] += prices[t, a] - prices[t - slow, a]
    n = days - slow
    return np.sqrt(TRADING_DAYS) * s1 / n / np.sqrt((s2 - s1 * s1 / n) / (n - 1)), worst
