from __future__ import annotations

import contextlib
import numbers
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plait import _native
from plait._cluster import Cluster
from plait._errors import Error
from plait._kernel import Kernel, compiled
from plait._schedule import Schedule
from plait._tuning import Tuning, progress_bar, saved, tuning_from

_BUILT = "built_in_python"
_SHAPES_OF_AN_ATTRIBUTE = 8


def _typed(name: str, value: object) -> int | float | bool:
    # NumPy takes longer to import than all the rest.
    if isinstance(value, (bool, getattr(sys.modules.get("numpy"), "bool_", bool))):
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


def _options(
    kernel: str, schedule: str, target: str, threads: int, bindings: Mapping[str, int | float | bool] | None
) -> dict[str, Any]:
    named = {"kernel": kernel, "schedule": schedule, "target": target, "symbol": ""}
    return named | {"threads": _whole("threads", threads), "bindings": _bound(bindings), "sizes": {}, "specialize": 0}


class Module:
    """What `load` and `parse` return. Each kernel is an attribute, which compiles for the shapes of its calls."""

    def __init__(self, parsed: _native._Parsed) -> None:
        self._parsed = parsed

    def extended(self, text: str) -> Module:
        """This module with more definitions, such as a schedule that tuning found."""
        return Module(_native.extended(self._parsed, text))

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
    ) -> Kernel:
        """Compiles a kernel, by default the last, under the winner that tuning stored or else auto.

        `sizes` become constants, and `bindings` set params and consts. The first `specialize` shapes that the kernel is
        called with get code of their own.
        """
        parsed = self._parsed
        if isinstance(schedule, Schedule):
            kernels = _native.kernels(parsed)
            owner = kernel or "".join(kernels[-1:])
            # For a kernel that is not there, the compiler has the better message.
            if owner in kernels:
                parsed = _native.extended(parsed, f"schedule {_BUILT} for {owner} {{\n{schedule}}}\n")
            schedule = _BUILT
        options = _options(kernel, schedule, target, threads, bindings)
        more = {"sizes": _wholes(sizes), "symbol": symbol, "specialize": _whole("specialize", specialize)}
        return compiled(parsed, options | more)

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
            cluster = stack.enter_context(contextlib.closing(Cluster(threads, target))) if ray else None
            search = {
                "budget": str(budget),
                "strategy": strategy,
                "seed": int(seed),
                "shapes": shapes,
                "dynamic": bool(dynamic),
                "inputs": files,
                "at_most": _wholes(at_most),
                "at_least": _wholes(at_least),
                "progress": progress or stack.enter_context(progress_bar()),
                "measure": cluster.measure if cluster else None,
                "batch": cluster.batch if cluster else 1,
            }
            texts = _native.tune(self._parsed, _options(kernel, schedule, target, threads, bindings), search)
        return tuning_from(*texts)

    def __getattr__(self, name: str) -> Kernel:
        kernels = _native.kernels(self._parsed) if name != "_parsed" else []
        if name not in kernels:
            raise AttributeError(f"there is no kernel called {name}; the kernels are {', '.join(kernels)}")
        kernel = self.__dict__[name] = self.compile(name, specialize=_SHAPES_OF_AN_ATTRIBUTE)
        return kernel

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (_native.whole_text(self._parsed),)

    def __repr__(self) -> str:
        return f"<plait.Module with {', '.join(_native.kernels(self._parsed))}>"

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_native.kernels(self._parsed)})


def load(path: str | os.PathLike[str]) -> Module:
    """Reads a .plait file and those that it imports."""
    return Module(_native.load(os.fsencode(path)))


def parse(text: str) -> Module:
    """Reads .plait text. Its imports are relative to the working folder."""
    return Module(_native.parse(text))
