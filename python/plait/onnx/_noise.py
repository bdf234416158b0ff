"""Random numbers, which models that speak draw. The language has none, so NumPy makes them between two kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from plait._models.graph import Operator
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES
from plait.onnx._operators.registry import type_numbered


def normal_noise(
    dtype: int = 0, mean: float = 0, scale: float = 1, seed: float | None = None, **others: Any
) -> Operator:
    for name in others:
        raise Unsupported(f"it has no attribute {name!r}", "onnx.checker may say more")
    random = np.random.default_rng(None if seed is None else int(np.float32(seed).view(np.uint32)))
    wanted = DTYPES[type_numbered(dtype)] if dtype else None

    def draw(operands: list[Any]) -> list[Any]:
        return [np.asarray(random.normal(mean, scale, operands[0].shape), wanted or operands[0].dtype)]

    return draw
