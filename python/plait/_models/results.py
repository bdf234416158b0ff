"""Memory for results. That of a result which its caller has dropped is used again, so that no fresh page is touched."""

from __future__ import annotations

import math
import sys
import threading
from typing import Any

import numpy as np

# The allocator keeps smaller blocks itself.
_SMALLEST_KEPT = 1 << 15
_ALIGNMENT = 64


class ResultPool:
    def __init__(self, count: int) -> None:
        """A caller may well hold the `count` results of one call while it makes the next."""
        self._blocks: list[np.ndarray[Any, Any]] = []
        self._most = 3 * count
        self._lock = threading.Lock()

    def take(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST_KEPT:
            return np.empty(shape, dtype)
        with self._lock:
            blocks = self._blocks
            for number in reversed(range(len(blocks))):
                # Every view of a block refers to it. The list and the call are the other two references.
                if sys.getrefcount(blocks[number]) == 2 and size <= len(blocks[number]) - _ALIGNMENT <= 2 * size:
                    block = blocks.pop(number)
                    break
            else:
                block = np.empty(size + _ALIGNMENT, np.uint8)
            blocks.append(block)
            del blocks[: -self._most]
        return np.ndarray(shape, dtype, block, -block.ctypes.data % _ALIGNMENT)
