from __future__ import annotations

import functools
import json
from typing import Any, Literal, final, overload

from plait import _native

# A pool of processes sends the kernel again with each task.
_KERNELS_KEPT = 32


@final
class Kernel(_native.Callable):
    """A compiled kernel, which any number of threads may call at once. It is pickled as its text and options."""

    __module__ = "plait"

    _parsed: _native._Parsed
    _options: dict[str, Any]
    _is_bound = False

    @overload
    def emit(self, form: Literal["nest", "schedule", "report", "notes", "h", "c", "ptx", "cl"]) -> str: ...
    @overload
    def emit(self, form: Literal["o", "a", "so", "hsaco"]) -> bytes: ...
    def emit(self, form: str) -> str | bytes:
        """Another form of the kernel, such as its loops or a library."""
        return self._emit(form)

    def bind(self, /, **arguments: Any) -> Kernel:
        """This kernel with its const arguments copied in, and the work that depends only on them done once."""
        bound = Kernel(self._bind(arguments, {}))
        bound._is_bound = True
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_bound:
            raise TypeError("a bound kernel cannot be pickled; send the kernel and its arguments, and bind them there")
        return _unpickled, (_native.whole_text(self._parsed), json.dumps(self._options))


def compiled(parsed: _native._Parsed, options: dict[str, Any]) -> Kernel:
    kernel = Kernel(_native.compile(parsed, options))
    kernel._parsed, kernel._options = parsed, options
    return kernel


# Pickles name this function, so it keeps its name and arguments.
@functools.lru_cache(_KERNELS_KEPT)
def _unpickled(text: str, options: str) -> Kernel:
    return compiled(_native.parse(text), json.loads(options))
