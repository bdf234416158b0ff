"""Backtests a moving-average crossover with a trailing stop; final equity, worst drawdown and trade counts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange

Array = Any

FEE = 0.0005


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return 100 * np.exp(np.cumsum(rng.normal(0.0002, 0.012, (40, 2500)), axis=1)), 0.1, 0.02, 0.06


def run_one(price: Array, fast_rate: float, slow_rate: float, stop: float) -> tuple[float, float, int]:
    fast = slow = high = price[0]
    equity = peak = 1.0
    drawdown, trades, holding = 0.0, 0, False
    for t in range(1, len(price)):
        was_below = fast <= slow
        fast += fast_rate * (price[t] - fast)
        slow += slow_rate * (price[t] - slow)
        if holding:
            equity *= price[t] / price[t - 1]
            high = max(high, price[t])
            if price[t] < (1 - stop) * high or fast < slow:
                holding = False
                equity *= 1 - FEE
        elif was_below and fast > slow:
            holding, high = True, price[t]
            equity *= 1 - FEE
            trades += 1
        peak = max(peak, equity)
        drawdown = max(drawdown, 1 - equity / peak)
    return equity, drawdown, trades


def program(prices: Array, fast_rate: float, slow_rate: float, stop: float) -> tuple[Array, Array, Array]:
    n = len(prices)
    final, worst, counts = np.zeros(n), np.zeros(n), np.zeros(n, dtype=np.int64)
    for s in range(n):
        final[s], worst[s], counts[s] = run_one(prices[s], fast_rate, slow_rate, stop)
    return final, worst, counts


def for_numba(prices: Array, fast_rate: float, slow_rate: float, stop: float) -> tuple[Array, Array, Array]:
    n = len(prices)
    final, worst, counts = np.empty(n), np.empty(n), np.empty(n, dtype=np.int64)
    for s in prange(n):
        price = prices[s]
        fast = slow = high = price[0]
        equity = peak = 1.0
        drawdown, trades, holding = 0.0, 0, False
        for t in range(1, len(price)):
            was_below = fast <= slow
            fast += fast_rate * (price[t] - fast)
            slow += slow_rate * (price[t] - slow)
            if holding:
                equity *= price[t] / price[t - 1]
                high = max(high, price[t])
                if price[t] < (1 - stop) * high or fast < slow:
                    holding = False
                    equity *= 1 - FEE
            elif was_below and fast > slow:
                holding, high = True, price[t]
                equity *= 1 - FEE
                trades += 1
            peak = max(peak, equity)
            drawdown = max(drawdown, 1 - equity / peak)
        final[s], worst[s], counts[s] = equity, drawdown, trades
    return final, worst, counts
