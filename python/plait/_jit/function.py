"""The decorator."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from plait._errors import Error
from plait._jit.dispatch import Variant, with_parameters_of
from plait._jit.inputs import FUNCTION
from plait._jit.program import Program, program_for
from plait._jit.source import read_early
from plait._jit.translation import Translation, translate
from plait._ops.terms import Buffer
from plait._schedule import Schedule
from plait._tuning import Tuning

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MOST_VARIANTS = 32
_SCHEDULE = "given"
_TO_DICTIONARY = "def entry({parameters}): return then({values})"


class Jitted(Generic[Parameters, Result]):
    """What `plait.jit` returns. It is called as the function is, and `__wrapped__` is that function."""

    __wrapped__: Any

    def __init__(self, function: FunctionType, schedule: str | Schedule = "", threads: int = 0) -> None:
        functools.update_wrapper(self, function)
        self._schedule, self._threads = str(schedule), threads
        self._variants: list[Variant] = []
        self._captured: dict[str, Any] = {}
        self._volatile: set[object] = set()
        self._lock = threading.Lock()
        self._entry = self._first_call
        read_early(function)

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return self._entry(*arguments, **keywords)  # type: ignore[no-any-return]

    def __get__(self, owner: object, _: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: object = functools.reduce(
            lambda owner, name: getattr(owner, name, None),
            self.__wrapped__.__qualname__.split("."),
            sys.modules.get(self.__module__),
        )
        return (
            self.__wrapped__.__qualname__
            if found is self
            else (Jitted, (self.__wrapped__, self._schedule, self._threads))
        )

    def __repr__(self) -> str:
        return f"<plait.jit of {self.__wrapped__.__qualname__}>"

    def source(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> str:
        """The .plait text that such a call runs. Its first line gives the sizes of the call."""
        translation = self._translated(self._bound(arguments, keywords))
        sizes = ",".join(f"{name}={value}" for name, value in _sizes_of(translation).items())
        return f"# {self.__wrapped__.__name__}{' with --size ' * bool(sizes)}{sizes}\n{self._text_of(translation)}"

    def tune(self, *arguments: Any, budget: str | int = "60s", **keywords: Any) -> Tuning:
        """Searches for the fastest schedule of such a call, and stores it for later ones. No argument is changed."""
        values = self._bound(arguments, keywords)
        translation = self._translated(values)
        program, sizes = self._program_of(translation), _sizes_of(translation)
        scope = {**translation.inputs.namespace, FUNCTION: self.__wrapped__, **values}
        names = (
            (translation.text.names[each.own if isinstance(each.own, Buffer) else each.own.value], each.passed)
            for each in translation.parameters
        )
        inputs = {name: eval(passed, scope) for name, passed in names if name not in sizes}
        tuning = program.module.tune(sizes=sizes, inputs=inputs, budget=budget, threads=self._threads)
        program.forget()
        for variant in self._variants:
            variant.codes.clear()
        return tuning

    def _bound(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = with_parameters_of(self.__wrapped__, _TO_DICTIONARY, {"then": dict})(
            *arguments, **keywords
        )
        return values

    def _translated(self, values: dict[str, Any]) -> Translation:
        translation = translate(self.__wrapped__, values, self._volatile)
        constants = translation.inputs.constants
        # A captured number that changes becomes an argument of the kernel, so that it is compiled for only twice.
        changed = {
            path for path, value in constants.items() if repr(self._captured.setdefault(path, value)) != repr(value)
        }
        if changed <= self._volatile:
            return translation
        self._volatile |= changed
        return translate(self.__wrapped__, values, self._volatile)

    def _text_of(self, translation: Translation) -> str:
        schedule = f"schedule {_SCHEDULE} for {translation.text.kernel} {{\n{self._schedule.rstrip()}\n}}\n"
        return translation.text.text + schedule * bool(self._schedule)

    def _program_of(self, translation: Translation) -> Program:
        return program_for(self._text_of(translation), _SCHEDULE * bool(self._schedule), self._threads)

    def _first_call(self, *arguments: Any, **keywords: Any) -> Any:
        """Of a kind that no variant takes."""
        function = self.__wrapped__
        translation = self._translated(self._bound(arguments, keywords))

        def unmatched(*arguments: Any, **keywords: Any) -> Any:
            if variant.is_retired:
                return self._entry(*arguments, **keywords)
            hint = "an attribute that it reads, such as a property, must give the same value each time"
            raise Error(
                "unsupported", f"error: what {function.__name__} reads changed while it was translated\n  hint: {hint}"
            )

        variant = Variant(function, translation, self._program_of(translation), unmatched)
        try:
            return variant.entry(*arguments, **keywords)
        finally:
            with self._lock:
                self._variants = [variant, *self._variants][:_MOST_VARIANTS]
                self._variants[-1].otherwise = self._first_call
                variant.otherwise = self._entry
                self._entry = variant.entry


def _sizes_of(translation: Translation) -> dict[str, int]:
    return translation.takes([own.hint for own in translation.sizes.values()]) or {}


@overload
def jit(
    function: Callable[Parameters, Result], /, *, schedule: str | Schedule = "", threads: int = 0
) -> Jitted[Parameters, Result]: ...
@overload
def jit(
    *, schedule: str | Schedule = "", threads: int = 0
) -> Callable[[Callable[Parameters, Result]], Jitted[Parameters, Result]]: ...
def jit(function: Any = None, /, *, schedule: str | Schedule = "", threads: int = 0) -> Any:
    """Compiles a function of NumPy arrays and numbers, at its first call with each kind of argument.

    `schedule` is a Schedule, or directives as text, for the stages that `source` shows.
    """
    if function is None:
        return functools.partial(jit, schedule=schedule, threads=threads)
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        raise Error(
            "input", f"error: plait.jit follows NumPy 2, and this is {np.__version__}\n  hint: pip install -U numpy"
        )
    if isinstance(function, MethodType):
        return MethodType(jit(function.__func__, schedule=schedule, threads=threads), function.__self__)
    while not isinstance(function, FunctionType) and hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if not isinstance(function, FunctionType):
        hint = "define a function that calls it, and decorate that"
        raise Error(
            "input", f"error: plait.jit takes a function that is written in Python, not {function!r}\n  hint: {hint}"
        )
    return Jitted(function, schedule, threads)
