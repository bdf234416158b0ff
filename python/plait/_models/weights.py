"""A model's weights. Those that a file holds stay there until they are packed, so that no two copies are in memory."""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plait._errors import Error
from plait._kernel import Kernel


class OpenFile:
    """It can still be read once it has been deleted or replaced."""

    def __init__(self, path: Path) -> None:
        self.path, self.descriptor = path, os.open(path, os.O_RDONLY | os.O_CLOEXEC)
        weakref.finalize(self, os.close, self.descriptor)
        self.size, self._time = self._stamp()

    def _stamp(self) -> tuple[int, int]:
        facts = os.fstat(self.descriptor)
        return facts.st_size, facts.st_mtime_ns

    def check_unchanged(self) -> None:
        if self._stamp() != (self.size, self._time):
            raise Error("io", f"error: {self.path} has changed since the model was loaded\n  hint: load it again")


@dataclass
class FileArray:
    file: OpenFile
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self) -> np.ndarray[Any, Any]:
        self.file.check_unchanged()
        with open(self.file.descriptor, "rb", closefd=False) as file:
            file.seek(self.offset)
            return np.fromfile(file, self.dtype, self.size).reshape(self.shape)


Weight = np.ndarray[Any, Any] | FileArray


class Weights:
    """One value for each of a graph's weights, and the kernels that have been bound to those."""

    def __init__(self, arrays: Mapping[str, Weight]) -> None:
        self.arrays = arrays
        self.bound: weakref.WeakKeyDictionary[object, Kernel] = weakref.WeakKeyDictionary()

    def bind(self, kernel: Kernel, names: Mapping[str, str]) -> Kernel:
        """`names` has the graph's name for each const argument."""
        given = {own: self.arrays[name] for own, name in names.items()}
        in_files = {own: array for own, array in given.items() if isinstance(array, FileArray)}
        # Memory that is never touched costs nothing.
        arrays: dict[str, object] = {
            own: np.atleast_1d(np.empty(array.shape, array.dtype) if isinstance(array, FileArray) else array)
            for own, array in given.items()
        }
        places = {own: (array.file.descriptor, array.offset) for own, array in in_files.items()}
        try:
            return Kernel(kernel._bind(arrays, places))
        finally:
            for file in {array.file for array in in_files.values()}:
                file.check_unchanged()
