from __future__ import annotations

import numbers
import os
from collections.abc import Mapping

import numpy as np

from plait import _native
from plait._errors import Error
from plait._schedule import Schedule

_BUILT = "built_in_python"


def _typed(name: str, value: object) -> int | float | bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return _whole(name, value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise Error("input", f"error: {name} must be bound to a number or a bool, not {value!r}")


def _whole(name: str, value: object) -> int:
    if not isinstance(value, numbers.Integral) or not -(2**63) <= int(value) < 2**63:
        raise Error("input", f"error: {name} must be an integer that fits in 64 bits, not {value!r}")
    return int(value)


class Module:
    """What `load` and `parse` return. Each kernel is an attribute, compiled under auto when it is first used."""

    def __init__(self, parsed: _native.Module) -> None:
        self._parsed = parsed

    def compile(
        self,
        kernel: str = "",
        schedule: str | Schedule = "auto",
        *,
        sizes: Mapping[str, int] | None = None,
        bindings: Mapping[str, int | float | bool] | None = None,
        target: str = "host",
        threads: int = 0,
        symbol: str = "",
    ) -> _native.Kernel:
        """Compiles a kernel, by default the last. `sizes` become constants; `bindings` set params and consts."""
        parsed = self._parsed
        if isinstance(schedule, Schedule):
            kernels = parsed.kernels()
            owner = kernel or "".join(kernels[-1:])
            # For a kernel that is not there, the compiler has the better message.
            if owner in kernels:
                parsed = parsed.extended(f"schedule {_BUILT} for {owner} {{\n{schedule}}}\n")
            schedule = _BUILT
        known = {name: _whole(name, size) for name, size in (sizes or {}).items()}
        bound = {name: _typed(name, value) for name, value in (bindings or {}).items()}
        return parsed.compile(kernel, schedule, target, threads, known, bound, symbol)

    def __getattr__(self, name: str) -> _native.Kernel:
        kernels = self._parsed.kernels() if name != "_parsed" else []
        if name not in kernels:
            raise AttributeError(f"there is no kernel called {name}; the kernels are {', '.join(kernels)}")
        kernel = self.__dict__[name] = self.compile(name)
        return kernel

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._parsed.kernels()})


def load(path: str | os.PathLike[str]) -> Module:
    """Reads a .plait file and those that it imports."""
    return Module(_native.Module.load(os.fsencode(path)))


def parse(text: str) -> Module:
    """Reads .plait text. Its imports are relative to the working folder."""
    return Module(_native.Module.parse(text))
