"""Packs sensor readings as zigzag-coded varint deltas and computes a bitwise CRC-16 of the bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any

POLYNOMIAL = 0xA001


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    return (np.cumsum((rng.standard_t(2, 40_000) * 90).astype(np.int64)),)


def program(readings: Array) -> tuple[Array, int]:
    out = np.empty(10 * len(readings), dtype=np.uint8)
    size = 0
    last = 0
    for reading in readings:
        delta = int(reading) - last
        last = int(reading)
        code = (delta << 1) ^ (delta >> 63)
        while code >= 0x80:
            out[size] = (code & 0x7F) | 0x80
            code >>= 7
            size += 1
        out[size] = code
        size += 1
    crc = 0xFFFF
    for i in range(size):
        crc ^= int(out[i])
        for _ in range(8):
            if crc & 1:
                crc = (crc >> 1) ^ POLYNOMIAL
            else:
                crc >>= 1
    return out[:size], crc


for_numba = program
