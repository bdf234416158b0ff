"""The machine code of one text. Its first shapes get code of their own, and one version serves the others."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable
from typing import Any

from plait._errors import Error
from plait._kernel import Kernel
from plait._module import parse

# Code for all sizes takes several times as long to compile, and runs more slowly.
_SHAPES_COMPILED_AT_ONCE = 3
_MOST_SHAPES = 64
_PROGRAMS_KEPT = 256

Sizes = tuple[tuple[str, int], ...]


class Program:
    def __init__(self, text: str, schedule: str, threads: int) -> None:
        self.module = parse(text)
        self._options: dict[str, Any] = {"schedule": schedule, "threads": threads}
        self._kernels: dict[Sizes, Kernel] = {}
        self._general: Kernel | None = None
        self._compile_seconds = 0.0
        self._is_busy = False

    def forget(self) -> None:
        """So that the next call finds the winner that tuning has stored."""
        self._kernels, self._general = {}, None

    def _compile(self, sizes: Sizes) -> Kernel:
        start = time.perf_counter()
        kernel = self._kernels[sizes] = self.module.compile(sizes=dict(sizes), **self._options)
        self._compile_seconds = time.perf_counter() - start
        return kernel

    def code_for(self, sizes: Sizes, on_better_code: Callable[[], object]) -> Callable[..., Any]:
        if sizes in self._kernels:
            return self._kernels[sizes]
        if len(self._kernels) < _SHAPES_COMPILED_AT_ONCE:
            return self._compile(sizes)
        general = self._general = self._general or self.module.compile(**self._options)
        spent = 0.0

        def timed(*arguments: Any) -> Any:
            nonlocal spent
            start = time.perf_counter()
            result = general(*arguments)
            spent += time.perf_counter() - start
            # A shape earns its code by running for as long as that takes to compile.
            if spent > max(self._compile_seconds, 0.05) and not self._is_busy and len(self._kernels) < _MOST_SHAPES:
                spent, self._is_busy = -float("inf"), True
                threading.Thread(target=self._compile_aside, args=(sizes, on_better_code), name="plait.jit").start()
            return result

        return timed

    def _compile_aside(self, sizes: Sizes, on_better_code: Callable[[], object]) -> None:
        try:
            self._compile(sizes)
            on_better_code()
        except Error:
            pass  # The code for all sizes goes on serving them.
        finally:
            self._is_busy = False


program_for = functools.lru_cache(_PROGRAMS_KEPT)(Program)
