"""The corpus: kernels as a user would write them, each with its inputs and its peers.

A folder here is a family. Each kernel is NAME.plait, beside a NAME.py whose function `case` returns a Case.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numba
import numpy as np

Array = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Case:
    """Each peer is called with the kernel's arguments.

    It returns what the kernel writes: the inout arrays and then the outputs, as a tuple if there are several.
    """

    arguments: Sequence[Array | float]
    peers: Mapping[str, Callable[..., Any]]
    tolerance: float = 1e-4  # of the largest magnitude in each result; for integers, an absolute difference
    restores: bool = False  # repeated calls would ruin the inout arrays, so each call starts by copying them in


def uniform(*shape: int, dtype: Any = np.float32, low: float = -1, high: float = 1, seed: int = 0) -> Array:
    """Values from low up to high. Integers are rounded down."""
    values = np.random.default_rng([seed, *shape]).uniform(low, high, shape)
    return (values if np.dtype(dtype).kind == "f" else np.floor(values)).astype(dtype)


def jit(function: Function) -> Function:
    """Numba at its fastest, on one thread."""
    return cast(Function, numba.njit(function, fastmath=True, error_model="numpy", cache=True))


def parallel_jit(function: Function) -> Function:
    """The same with threads on each numba.prange."""
    return cast(Function, numba.njit(function, fastmath=True, error_model="numpy", cache=True, parallel=True))
