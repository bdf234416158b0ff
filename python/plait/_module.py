from __future__ import annotations

import contextlib
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plait import _native
from plait._cluster import Cluster
from plait._errors import Error
from plait._schedule import Schedule
from plait._tuning import Tuning, progress_bar, saved, tuning_from

_BUILT = "built_in_python"
_SHAPES_OF_AN_ATTRIBUTE = 8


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


def _wholes(values: Mapping[str, int] | None) -> dict[str, int]:
    return {name: _whole(name, value) for name, value in (values or {}).items()}


def _bound(bindings: Mapping[str, int | float | bool] | None) -> dict[str, int | float | bool]:
    return {name: _typed(name, value) for name, value in (bindings or {}).items()}


class Module:
    """What `load` and `parse` return. Each kernel is an attribute, which compiles for the shapes of its calls."""

    def __init__(self, parsed: _native.Module) -> None:
        self._parsed = parsed

    def extended(self, text: str) -> Module:
        """This module with more definitions, such as a schedule that tuning found."""
        return Module(self._parsed.extended(text))

    def compile(
        self,
        kernel: str = "",
        schedule: str | Schedule = "",
        *,
        sizes: Mapping[str, int] | None = None,
        bindings: Mapping[str, int | float | bool] | None = None,
        target: str = "host",
        threads: int = 0,
        symbol: str = "",
        specialize: int = 0,
    ) -> _native.Kernel:
        """Compiles a kernel, by default the last, under the winner that tuning stored or else auto.

        `sizes` become constants, and `bindings` set params and consts. The first `specialize` shapes that the kernel is
        called with get code of their own.
        """
        parsed = self._parsed
        if isinstance(schedule, Schedule):
            kernels = parsed.kernels()
            owner = kernel or "".join(kernels[-1:])
            # For a kernel that is not there, the compiler has the better message.
            if owner in kernels:
                parsed = parsed.extended(f"schedule {_BUILT} for {owner} {{\n{schedule}}}\n")
            schedule = _BUILT
        threads, specialize = _whole("threads", threads), _whole("specialize", specialize)
        return parsed.compile(kernel, schedule, target, threads, _wholes(sizes), _bound(bindings), symbol, specialize)

    def tune(
        self,
        kernel: str = "",
        schedule: str = "auto",
        *,
        sizes: Mapping[str, int] | Sequence[Mapping[str, int]] = (),
        budget: str | int = "60s",
        strategy: str = "ranked",
        seed: int = 1,
        dynamic: bool = False,
        inputs: Mapping[str, Any] | None = None,
        bindings: Mapping[str, int | float | bool] | None = None,
        at_most: Mapping[str, int] | None = None,
        at_least: Mapping[str, int] | None = None,
        target: str = "host",
        threads: int = 0,
        ray: bool = False,
        progress: Callable[[float, int, float], object] | None = None,
    ) -> Tuning:
        """Searches the params of `schedule`, or the space behind auto, at one shape or several, and stores the winner.

        `budget` is a time such as "30s", or a number of trials. With `ray`, trials go to the cluster of `ray.init`.
        """
        shapes = [_wholes(shape) for shape in ([sizes] if isinstance(sizes, Mapping) else sizes)]
        if _whole("seed", seed) < 0:
            raise Error("input", f"error: a seed is a whole number from 0 up, not {seed}")
        with contextlib.ExitStack() as stack:
            files = stack.enter_context(saved(inputs or {}))
            cluster = stack.enter_context(contextlib.closing(Cluster(threads))) if ray else None
            texts = _native.tune(
                self._parsed,
                (kernel, schedule, target, threads, _bound(bindings)),
                (str(budget), strategy, seed, shapes, dynamic, files, _wholes(at_most), _wholes(at_least)),
                progress or stack.enter_context(progress_bar()),
                cluster.measure if cluster else None,
                cluster.batch if cluster else 1,
            )
        return tuning_from(*texts)

    def __getattr__(self, name: str) -> _native.Kernel:
        kernels = self._parsed.kernels() if name != "_parsed" else []
        if name not in kernels:
            raise AttributeError(f"there is no kernel called {name}; the kernels are {', '.join(kernels)}")
        kernel = self.__dict__[name] = self.compile(name, specialize=_SHAPES_OF_AN_ATTRIBUTE)
        return kernel

    def __repr__(self) -> str:
        return f"<plait.Module with {', '.join(self._parsed.kernels())}>"

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._parsed.kernels()})


def load(path: str | os.PathLike[str]) -> Module:
    """Reads a .plait file and those that it imports."""
    return Module(_native.Module.load(os.fsencode(path)))


def parse(text: str) -> Module:
    """Reads .plait text. Its imports are relative to the working folder."""
    return Module(_native.Module.parse(text))
