"""A model's inputs and outputs, as it declares them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._errors import Error


@dataclass
class NodeArg:
    """An input or an output. A dimension is a number, a name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class Port:
    declared: NodeArg
    dtype: np.dtype[Any] | None
    has_rank: bool

    def checked(self, value: Any) -> Any:
        own = self.declared
        if value is None and own.type.startswith("optional"):
            return None
        if "seq(" in own.type:
            return [np.asarray(item, self.dtype) for item in value]
        if not isinstance(value, np.ndarray):
            value = np.asarray(value, self.dtype if isinstance(value, list | tuple | int | float) else None)
        if self.dtype is not None and value.dtype != self.dtype:
            hint = "convert it with astype"
            raise Error("input", f"error: {own.name!r} must hold {self.dtype}, not {value.dtype}\n  hint: {hint}")
        differs = any(isinstance(a, int) and a != b for a, b in zip(own.shape, value.shape, strict=False))
        if self.has_rank and (differs or len(own.shape) != value.ndim):
            raise Error("input", f"error: {own.name!r} must have the shape {own.shape}, not {list(value.shape)}")
        return value
